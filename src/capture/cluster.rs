//! Asks a node for the primaries of its cluster.

use std::io;

use redis::Value;

use super::connection::{Connection, items, number, text};
use super::target::{Address, Target};

/// A primary that serves slots.
pub struct Primary {
    pub address: Address,
    /// The first and last slot of each range, in rising order.
    pub slots: Vec<(i64, i64)>,
}

/// The primaries in the order of their slots; none if the server does not tell.
pub fn primaries(connection: &mut Connection, target: &Target) -> io::Result<Vec<Primary>> {
    let mut ranges = Vec::new();
    if let Some(reply) = connection.ask(&["CLUSTER", "SLOTS"])? {
        ranges.extend(items(&reply).iter().filter_map(|range| {
            let [first, last, node, ..] = items(range) else { return None };
            let [host, port, ..] = items(node) else { return None };
            Some((number(first)?, number(last)?, address(host, port, target)?))
        }));
    } else if let Some(reply) = connection.ask(&["CLUSTER", "SHARDS"])? {
        ranges.extend(items(&reply).iter().filter_map(|it| shard(it, target)).flatten());
    }
    ranges.sort_by_key(|range| range.0);
    let mut primaries: Vec<Primary> = Vec::new();
    for (first, last, address) in ranges {
        match primaries.iter_mut().find(|primary| primary.address == address) {
            Some(primary) => primary.slots.push((first, last)),
            None => primaries.push(Primary { address, slots: vec![(first, last)] }),
        }
    }
    Ok(primaries)
}

fn shard(shard: &Value, target: &Target) -> Option<Vec<(i64, i64, Address)>> {
    let is = |node, name, value| field(node, name).and_then(text).is_some_and(|it| it == value);
    let mut nodes = items(field(shard, "nodes")?).iter();
    let node = nodes.find(|node| is(node, "role", "master") && is(node, "health", "online"))?;
    let port = field(node, "tls-port").filter(|_| target.tls.is_some()).or(field(node, "port"))?;
    let address = address(field(node, "endpoint")?, port, target)?;
    let ranges = items(field(shard, "slots")?).chunks_exact(2);
    ranges.map(|it| Some((number(&it[0])?, number(&it[1])?, address.clone()))).collect()
}

fn field<'a>(map: &'a Value, name: &str) -> Option<&'a Value> {
    let mut pairs = items(map).chunks_exact(2);
    pairs.find(|pair| text(&pair[0]).is_some_and(|it| it == name)).map(|pair| &pair[1])
}

/// A node without a host is on the one that was asked, and `?` is one that nobody knows.
fn address(host: &Value, port: &Value, target: &Target) -> Option<Address> {
    let port = number(port)?.try_into().ok()?;
    match (text(host).filter(|host| !host.is_empty()), &target.address) {
        (Some(host), _) => (host != "?").then_some(Address::Tcp(host, port)),
        (None, Address::Tcp(host, _)) => Some(Address::Tcp(host.clone(), port)),
        (None, socket) => Some(socket.clone()),
    }
}
