//! redis.conf and `CONFIG GET`.

use std::fs;

use sim::Result;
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
