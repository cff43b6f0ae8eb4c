//! redis.conf and `CONFIG GET`.

use std::fs;

use sim::Result;
use sim::scenario::Scenario;
use sim::scenario::config::Config;

use crate::support::*;

pub const CONF: &str = "\
# A comment
bind 127.0.0.1 -::1
requirepass \"hunter2 #\\\"x\"
MaxMemory 1gb
maxmemory 512MB
maxmemory-policy 'allkeys-lru'
hash-max-ziplist-entries 64
save 900 1
save 60 1000
";

fn read_config(text: impl AsRef<[u8]>) -> Result<Config> {
    Config::read(saved(text).path())
}

fn pairs(config: &Config) -> Vec<String> {
    config.settings.iter().map(|setting| format!("{}={}", setting.name, setting.value)).collect()
}

#[test]
fn the_last_directive_wins_but_save_rules_add_up() {
    let config = read_config(CONF).unwrap();
    let expected = [
        "maxmemory=512MB",
        "maxmemory-policy=allkeys-lru",
        "hash-max-listpack-entries=64",
        "save=900 1 60 1000",
    ];
    assert_eq!(pairs(&config), expected);
    assert_says(&config.settings[0].place, &["line 5"]);
    assert_eq!(pairs(&read_config("save 1 1\nsave \"\"\n").unwrap()), ["save="]);
    for copy in
        [utf16(&CONF.replace('\n', "\r\n")), format!("\u{feff}{}", CONF.replace(' ', "\t")).into()]
    {
        assert_eq!(pairs(&read_config(copy).unwrap()), expected);
    }
}

#[test]
fn a_trailing_comment_and_a_misspelling_get_remarks() {
    let config = read_config("hz 20  # the default's 10\nmaxmemroy 1gb\n").unwrap();
    assert_eq!(pairs(&config), ["hz=20"]);
    assert_says(
        config.remarks.join("\n"),
        &["line 1: a comment", "refuses", "is `maxmemory` meant?"],
    );
}

#[test]
fn an_error_names_the_line_and_never_a_secret() {
    for (line, cause) in [
        ("requirepass \"hunter2", "not closed"),
        ("hunter2", "not a directive"),
        ("hz fast", "hz: `fast`"),
        ("hz 10 hunter2", "one value"),
        ("maxmemory=1gb", "no `=`"),
        ("include missing.conf", "missing"),
    ] {
        let error = read_config(format!("{CONF}{line}\n")).unwrap_err().to_string();
        assert_says(&error, &["line 10", cause]);
        assert!(!error.contains("hunter2"), "{error}");
    }
    assert!(!format!("{:?}", read_config(CONF)).contains("hunter2"));
    assert_says(read_config("\n").unwrap_err(), &["no directives"]);
}

#[test]
fn includes_are_read_in_place_and_cannot_loop() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name, text| fs::write(folder.path().join(name), text).unwrap();
    write("main.conf", "hz 1\ninclude part-*.conf\ndatabases 4\n");
    write("part-a.conf", "hz 2\ndatabases 2\n");
    write("part-b.conf", "hz 3\n");
    let read = || Config::read(&folder.path().join("main.conf"));
    assert_eq!(pairs(&read().unwrap()), ["hz=3", "databases=4"]);
    write("part-b.conf", "include main.conf\n");
    assert_says(read().unwrap_err(), &["deeper than 16"]);
}

#[test]
fn config_get_is_read_in_each_of_its_forms() {
    for text in [
        "requirepass\nhunter2\nlogfile\n\nhz\n25\nsave\n\n",
        "127.0.0.1:6379> config get *\n 1) \"logfile\"\n 2) \"\"\n 3) \"hz\"\n 4) \"25\"\n 5) \"save\"\n 6) \"\"\n",
        "1# \"hz\" => \"25\"\n2# \"save\" => \"\"\n",
        "requirepass it's \"#\nlogfile \nhz 25\nproc-title-template {title} {listen-addr}\nsave \n",
        "\"requirepass\",\"a\\\",\\\"b\",\"hz\",\"25\",\"save\",\"\"\n",
        "*4\r\n$2\r\nhz\r\n$2\r\n25\r\n$4\r\nsave\r\n$0\r\n\r\n",
        "{\"hz\": 25, \"save\": \"\"}\nuser@host:~$ \n",
        "{\"hz\":\"25\",\"save\":\"\"}\n",
        "[\"hz\",\"25\",\"save\",\"\"]\n",
    ] {
        assert_eq!(pairs(&read_config(text).unwrap()), ["hz=25", "save="], "{text}");
    }
}

#[test]
fn a_real_listing_shows_that_it_is_valkey_s() {
    let config = Config::read(&data("valkey-9.1.config")).unwrap();
    assert_eq!(config.version.unwrap().to_string(), "valkey-9.1");
    assert_says(
        pairs(&config).join(" "),
        &["maxmemory-policy=allkeys-lfu", "lazyfree-lazy-expire=yes"],
    );
    assert_eq!(config.remarks.len(), 1, "{:?}", config.remarks);
}

/// The value that a run would have for `name`, with this file as its `--config`.
fn setting(text: &str, version: &str, name: &str) -> Result<String> {
    let mut scenario = Scenario::load(saved("{}").path())?;
    scenario.configure(saved(text).path())?;
    scenario.set("version", version)?;
    scenario.get(name).map(Option::unwrap)
}

#[test]
fn a_file_without_save_lines_has_the_built_in_rules() {
    for version in ["6.2", "7.0", "7.2", "8.8", "valkey-9.1"] {
        assert_eq!(setting("port 6379\n", version, "save").unwrap(), "3600 1 300 100 60 10000");
        assert_eq!(setting("save 5 6\n", version, "save").unwrap(), "5 6");
        for off in ["save \"\"\n", "hz\n10\nsave\n\n", "logfile \nsave \nhz 10\n"] {
            assert_eq!(setting(off, version, "save").unwrap(), "");
        }
    }
    assert_eq!(setting("port 6379\n", "6.0", "save").unwrap(), "");
}

#[test]
fn values_that_real_servers_accept_are_accepted() {
    let text = "maxmemory-samples 200\nnotify-keyspace-events AKESTIVocnm\n\
                hash-max-listpack-entries 4294967296\n";
    for version in ["6.2", "7.2", "valkey-7.2"] {
        assert_eq!(setting(text, version, "maxmemory-samples").unwrap(), "200");
    }
    for version in ["7.4", "8.8", "valkey-9.1"] {
        assert_says(setting(text, version, "hz").unwrap_err(), &["1..64"]);
    }
    assert!(read_config("notify-keyspace-events Eq\n").is_err());
}

#[test]
fn a_sample_of_more_than_64_keys_is_really_drawn() {
    // Each write takes the key that is due first, so a sample of all keys never takes a late one.
    let late_evicted = |samples: u32| {
        let scenario = saved(format!(
            r#"{{ "duration": "1s", "repeats": 1,
              "server": {{ "maxkeys": 2000, "maxmemory-policy": "volatile-ttl", "maxmemory-samples": {samples} }},
              "keys": {{ "early": {{ "count": 10, "ttl": "1h", "preload": true }},
                        "late": {{ "count": 1990, "ttl": "9h", "preload": true }}, "new": {{}} }},
              "traffic": {{ "writes": {{ "keys": "new", "op": "set", "pick": "new", "rate": 10, "arrivals": "even" }} }} }}"#
        ));
        let run = Run::new(&["--scenario", scenario.path().to_str().unwrap()], b"");
        run.column("groups.csv", "evicted_keys")[1]
    };
    assert!(late_evicted(64) > 0.0);
    assert_eq!(late_evicted(5000), 0.0);
}

#[test]
fn a_directive_that_is_not_modelled_is_named_unless_it_has_its_default() {
    let text = "list-compress-depth 2\nlist-max-ziplist-size 64\nstream-node-max-bytes 4kb\n\
                activedefrag yes\nactivedefrag no\nmaxmemory-clients 5%\nlist-max-ziplist-size -1\n";
    let remarks = read_config(text).unwrap().remarks;
    assert_eq!(remarks.len(), 4, "{remarks:?}");
    assert_says(&remarks[1], &["line 1: `list-compress-depth` is not modelled", "lists"]);
    assert_says(&remarks[2], &["`maxmemory-clients`"]);
    assert_says(&remarks[3], &["line 7: `list-max-listpack-size`"]);
}
