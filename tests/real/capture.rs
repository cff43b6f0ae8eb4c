//! `sim capture` against servers that the tests start.

use std::io::Write;
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use serde_json::json;

use crate::common::User;
use crate::live::{PASSWORD, SECRET, Server, free_port, wait_until};
use crate::servers;

/// The commands that make `count` keys of each of five types.
fn keys(count: u32) -> impl Iterator<Item = String> {
    (0..count).flat_map(|number| {
        let word = format!("{SECRET}{number}x");
        [
            format!("SET session:{word} {} EX 7200", word.repeat(20)),
            format!("HSET user:{word} {word} {word}"),
            format!("RPUSH queue:{word} {word} {word}"),
            format!("SADD tags:{word} {word}"),
            format!("ZADD rank:{word} 1 {word}"),
        ]
    })
}

fn filled(mut server: Server, count: u32) -> Server {
    server.load(keys(count));
    server.run::<()>("CONFIG RESETSTAT");
    server
}

fn add_stale_keys(server: &mut Server, count: u32) {
    server.run::<()>("DEBUG SET-ACTIVE-EXPIRE 0");
    server.load((0..count).map(|number| format!("SET page:{number} {SECRET} PX 1")));
}

/// Starts a capture into `out`.
fn start(user: &User, arguments: &str) -> Child {
    let mut command = user.command(&format!("capture {arguments} --out out"));
    command.env_remove("REDISCLI_AUTH");
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// What a capture prints. It must succeed, keep all secrets, and leave a scenario that runs.
#[track_caller]
fn finish(user: &User, capture: Child) -> String {
    let output = capture.wait_with_output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success() && !said.contains(SECRET), "{said}");
    assert!(said.contains("sim --scenario out/scenario.json"), "{said}");
    for (name, bytes) in user.files("out") {
        let bytes =
            if name.ends_with(".zst") { zstd::decode_all(&bytes[..]).unwrap() } else { bytes };
        let text = String::from_utf8(bytes).unwrap();
        assert!(!text.contains(SECRET) && !text.contains("127.0.0.1"), "{name}");
    }
    std::fs::rename(user.path("out"), user.path("moved")).unwrap();
    let run = user.sees("--scenario moved/scenario.json --set duration=2s --out results", 0);
    assert!(!run.contains(SECRET), "{run}");
    said
}

#[track_caller]
fn capture(user: &User, arguments: &str) -> String {
    finish(user, start(user, arguments))
}

/// A figure at the start of the run that [`finish`] made.
fn at_start(user: &User, metric: &str) -> f64 {
    user.column("results/timeseries.csv", metric)[0].parse().unwrap()
}

/// Waits for MONITOR, and sends commands for it to show.
fn send_traffic(server: &mut Server) {
    wait_until("MONITOR runs", || server.run::<String>("CLIENT LIST").contains("flags=O"));
    server.load((0..300).map(|number| format!("GET session:{SECRET}{number}x")));
}

#[test]
fn by_default_it_only_reads_and_touches_no_key() {
    for binary in servers::installed("capture by default") {
        let (user, mut server) = (User::new(), filled(Server::start(&binary, "hz 17"), 200));
        server.run::<()>("SELECT 3");
        let mut server = filled(server, 20);
        let said = capture(&user, &server.url());
        assert!(said.contains("RANDOMKEY") && !said.contains("refused"), "{said}");
        assert_eq!(server.writes(), [""; 0]);
        assert_eq!(server.figure("total_forks") + server.figure("sync_full"), 0);
        assert!(!server.commands().contains(&"monitor".to_owned()));
        // The rates took five seconds, before the sample.
        for key in ["session", "user", "queue", "tags", "rank"] {
            assert!(server.run::<u64>(&format!("OBJECT IDLETIME {key}:{SECRET}7x")) >= 4, "{key}");
        }
        assert!(user.read("moved/config.txt").contains("\nhz\n17\n"));
        assert!(user.read("moved/info-end.txt").contains("keyspace_hits:0\n"));
        assert_eq!(at_start(&user, "keys"), 1100.0);
    }
}

#[test]
fn a_managed_server_gives_remarks_and_its_stale_keys() {
    for binary in servers::installed("capture of a managed server") {
        let rules = "user ops on >ops-s3cr3t ~* +@all -config -monitor -sync -psync -replconf";
        let (user, mut server) = (User::new(), filled(Server::start(&binary, rules), 3000));
        add_stale_keys(&mut server, 10_000);
        let mut command = user.command(&format!(
            "capture unix://{} --user ops --monitor 1s --rdb --out out",
            server.socket
        ));
        command.env("REDISCLI_AUTH", "ops-s3cr3t").stdout(Stdio::piped()).stderr(Stdio::piped());
        let said = finish(&user, command.spawn().unwrap());
        for refused in ["CONFIG GET was refused", "MONITOR: the server ref", "SYNC: the server ref"]
        {
            assert!(said.contains(refused), "{said}");
        }
        assert!(server.commands().contains(&"randomkey".to_owned()));
        let share: f64 =
            said.split_once("keys (").unwrap().1.split('%').next().unwrap().parse().unwrap();
        assert!((share - 40.0).abs() < 3.0, "{said}");
    }
}

#[test]
fn stale_keys_are_counted_by_pattern_and_a_rare_pattern_is_weighted() {
    let Some(binary) = servers::any("capture by pattern") else { return };
    let (user, mut server) = (User::new(), Server::start(&binary, ""));
    add_stale_keys(&mut server, 20_000);
    // The keys that are due first have no stale ones, and `user:*` also matches the carts.
    let kinds = [
        ("token:#", "EX 300", 0..20_000),
        ("user:#", "EX 9000", 0..20_000),
        ("user:#:cart", "EX 9000", 0..20_000),
        ("user:#:cart", "PX 1", 20_000..50_000),
        ("rare:#", "EX 9000", 0..1000),
    ];
    for (name, ttl, numbers) in kinds {
        let name = |number: u32| name.replace('#', &number.to_string());
        server.load(numbers.map(|number| format!("SET {} {SECRET} {ttl}", name(number))));
    }
    capture(&user, &server.url());
    let list = zstd::decode_all(&std::fs::read(user.path("moved/keys.jsonl.zst")).unwrap()[..]);
    let list = String::from_utf8(list.unwrap()).unwrap();
    assert!(list.lines().any(|line| line.contains("rare:") && line.contains("is_extra")));
    user.sees(
        "--scenario moved/scenario.json --set duration=1s --set expiration=lazy --out lazy",
        0,
    );
    let (groups, keys) =
        (user.column("lazy/groups.csv", "group"), user.column("lazy/groups.csv", "keys_end"));
    for (group, real, margin) in [
        ("token:*", 20_000.0, 2000.0),
        ("user:*", 20_000.0, 8000.0),
        ("user:*:cart", 50_000.0, 10_000.0),
        ("rare:*", 1000.0, 200.0),
        ("other", 20_000.0, 10_000.0),
    ] {
        let found: f64 =
            keys[groups.iter().position(|it| it == group).expect(group)].parse().unwrap();
        assert!((found - real).abs() < margin, "{group}: {found}");
    }
}

#[test]
fn a_user_without_info_or_memory_still_gives_keys() {
    let Some(binary) = servers::any("capture without INFO") else { return };
    let rules = "user ops on >ops-s3cr3t ~* +@read -@dangerous -memory -randomkey";
    let (user, server) = (User::new(), filled(Server::start(&binary, rules), 100));
    let said = capture(&user, &format!("redis://ops:ops-s3cr3t@127.0.0.1:{}", server.port));
    assert!(said.contains("INFO was refused") && said.contains("lacks sizes"), "{said}");
    assert_eq!(at_start(&user, "keys"), 500.0);
}

#[test]
fn a_server_of_stale_keys_is_not_asked_for_a_random_one() {
    let Some(binary) = servers::any("capture of stale keys") else { return };
    let (user, mut server) = (User::new(), Server::start(&binary, ""));
    add_stale_keys(&mut server, 60_000);
    let said = capture(&user, &server.url());
    assert!(said.contains("(100% stale)"), "{said}");
    // One RANDOMKEY would have deleted them all.
    assert!(server.run::<u64>("DBSIZE") > 30_000);
}

#[test]
fn a_dump_comes_from_disk_or_from_the_fork() {
    for binary in servers::installed("capture with a dump") {
        for diskless in ["yes", "no"] {
            let lines = format!("repl-diskless-sync {diskless}");
            let (user, mut server) = (User::new(), filled(Server::start(&binary, &lines), 300));
            let running = start(&user, &format!("{} --rdb --monitor 3s", server.url()));
            send_traffic(&mut server);
            let said = finish(&user, running);
            assert!(said.contains("from a dump"), "{said}");
            assert_eq!((server.writes(), server.figure("sync_full")), (Vec::new(), 1));
            let commands = user.read("moved/monitor.log").to_uppercase();
            assert_eq!(commands.matches("\"GET\"").count(), 300);
            assert!(!commands.contains("PING") && !commands.contains("INFO"), "{commands}");
            assert_eq!(at_start(&user, "keys"), 1500.0);
            assert!(user.json("moved/scenario.json").get("replicas").is_none());
        }
    }
}

#[test]
fn every_primary_of_a_cluster_is_taken() {
    for binary in servers::installed("capture of a cluster") {
        let slots: [&[_]; 3] = [&[(0, 999), (9000, 9000)], &[(1000, 8999)], &[(9001, 16383)]];
        let mut nodes = Server::cluster(&binary, slots).map(|node| filled(node, 300));
        for (options, forks) in [("", 0), ("--rdb --monitor 3s", 1)] {
            let user = User::new();
            let running = start(&user, &format!("{} {options}", nodes[1].url()));
            if forks > 0 {
                nodes.iter_mut().for_each(send_traffic);
            }
            finish(&user, running);
            let slots = json!(["0-999,9000-9000", "1000-8999", "9001-16383"]);
            assert_eq!(user.json("moved/scenario.json")["slots"], slots);
            assert_eq!(at_start(&user, "keys"), 1500.0);
            for node in &mut nodes {
                assert_eq!((node.writes(), node.figure("sync_full")), (Vec::new(), forks));
            }
        }
    }
}

#[test]
fn replicas_are_counted_and_named() {
    let Some(binary) = servers::any("capture of a replica") else { return };
    let primary = filled(Server::start(&binary, ""), 50);
    let mut replica = Server::start(&binary, &format!("replicaof 127.0.0.1 {}", primary.port));
    wait_until("it is in step", || replica.run::<String>("INFO").contains("link_status:up"));
    let (one, other) = (User::new(), User::new());
    let running = start(&one, &primary.url());
    assert!(capture(&other, &replica.url()).contains("this is a replica"));
    finish(&one, running);
    assert_eq!(one.json("moved/scenario.json")["replicas"], 1);
    assert_eq!(at_start(&other, "keys"), 250.0);
}

#[test]
fn what_was_taken_outlives_ctrl_c_a_lost_connection_and_a_slow_server() {
    let Some(binary) = servers::any("a capture that is cut short") else { return };
    for cause in ["interrupted", "connection was lost", "server slowed down"] {
        let (user, mut server) = (User::new(), filled(Server::start(&binary, ""), 100));
        let mut running = start(&user, &format!("{} --monitor 1h", server.url()));
        send_traffic(&mut server);
        // Each second has a PING, so by the second one the commands have long been read.
        server.run::<()>("CONFIG RESETSTAT");
        wait_until("it has pinged", || server.run::<String>("INFO all").contains("ping:calls=2"));
        match cause {
            "interrupted" => {
                // SAFETY: it only sends a signal, to a child that has not been waited for.
                unsafe { libc::kill(running.id() as i32, libc::SIGINT) };
            }
            "connection was lost" => drop(server),
            _ => wait_until("it gives up", || {
                server.run::<()>("DEBUG SLEEP 1.5");
                running.try_wait().unwrap().is_some()
            }),
        }
        let said = finish(&user, running);
        assert!(said.contains(cause) && said.contains("the capture is shorter"), "{said}");
        assert_eq!(user.read("moved/monitor.log").matches("\"GET\"").count(), 300);
    }
}

#[test]
fn tls_takes_the_options_of_redis_cli() {
    let Some(binary) = servers::any("capture over TLS") else { return };
    let user = User::new();
    let openssl = |arguments: &str| {
        let common = "req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1";
        let mut command = Command::new("openssl");
        command.args(common.split(' ')).args(arguments.split(' ')).current_dir(user.path(""));
        command.output().is_ok_and(|output| output.status.success())
    };
    std::fs::create_dir(user.path("trusted")).unwrap();
    let has_certificates = openssl("-subj /CN=ca -keyout ca.key -out trusted/ca.pem")
        && openssl("-subj /CN=other -keyout other.key -out other.pem")
        && openssl(
            "-subj /CN=cache -keyout own.key -out own.pem -CA trusted/ca.pem -CAkey ca.key \
             -addext basicConstraints=CA:FALSE",
        );
    let lines = "port 0\ntls-port PORT\ntls-cert-file @own.pem\ntls-key-file @own.key\n\
                 tls-ca-cert-file @trusted/ca.pem";
    let lines = lines.replace('@', &user.path("").display().to_string());
    let Some(server) = has_certificates.then(|| Server::try_start(&binary, &lines)).flatten()
    else {
        let why = "skipped capture over TLS: it needs openssl 3 and a server with TLS\n";
        return std::io::stderr().write_all(why.as_bytes()).unwrap();
    };
    let server = filled(server, 100);
    let (plain, own) = (server.url(), "--cert own.pem --key own.key");
    let secure = plain.replace("redis:", "rediss:");
    user.is_refused(&format!("capture {plain} --out out"), 3, "use rediss://");
    user.is_refused(&format!("capture {secure} --cacert other.pem {own} --out out"), 2, "--cacert");
    let said = user.command(&format!("capture {secure} --insecure --out out")).output().unwrap();
    assert!(String::from_utf8_lossy(&said.stderr).contains("--cert"), "{said:?}");
    for options in [
        format!("{secure} --cacert trusted/ca.pem --rdb"),
        format!("{plain} --tls --cacertdir trusted --sni cache"),
        format!("{secure} --insecure"),
    ] {
        capture(&user, &format!("{options} {own} --monitor 1s"));
        assert_eq!(at_start(&user, "keys"), 500.0);
        std::fs::remove_dir_all(user.path("moved")).unwrap();
    }
}

#[test]
fn a_wrong_login_is_bad_input() {
    let Some(binary) = servers::any("capture with a wrong password") else { return };
    let (user, server) = (User::new(), Server::start(&binary, ""));
    for (login, why) in [("", "needs a password"), (":no-s3cr3t@", "does not accept")] {
        let url = format!("redis://{login}127.0.0.1:{}", server.port);
        let said = user.sees(&format!("capture {url} --out out"), 2);
        assert!(said.contains(why) && said.contains("REDISCLI_AUTH"), "{said}");
        assert!(!said.contains(SECRET) && !user.path("out").exists(), "{said}");
    }
}

#[test]
fn mistakes_are_refused_without_the_password_and_before_connecting() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("redis://:{PASSWORD}@{}", listener.local_addr().unwrap());
    let user = User::with("mine");
    for (arguments, status, why) in [
        (format!("capture {url} --out ."), 2, "not an empty folder"),
        (format!("capture {url} --out mine.json"), 2, "not an empty folder"),
        (format!("capture {url} --out mine.json/below"), 3, "cannot write"),
        (format!("capture {url} --out out --cacert mine.json"), 2, "no PEM certificate"),
        (format!("capture {url}:x --out out"), 2, "URL cannot be read"),
        (format!("capture {url} {PASSWORD} --out out"), 2, "unexpected argument"),
        (format!("capture --monitor {url} --out out"), 2, "from 1s to 1h"),
        (format!("capture {url} --out out --rdb={PASSWORD}"), 2, "--rdb"),
        (url.clone(), 2, "sim capture URL"),
        ("capture --out out".to_owned(), 2, "<URL>"),
        (format!("capture redis://:{PASSWORD}@127.0.0.1:{} --out out", free_port()), 3, "connect"),
    ] {
        let said = user.sees(&arguments, status);
        assert!(said.contains(why) && !said.contains(SECRET), "{said}");
    }
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
    assert_eq!(Vec::from_iter(user.files("").into_values()), [b"mine"]);
}
