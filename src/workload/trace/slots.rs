//! Finds the commands, scripts and transactions of a capture that a cluster would refuse.

use std::collections::HashMap;

use super::arguments::{after, count, is};
use super::names::names_a_key;
use super::summary::CommandName;
use crate::command::slot_of_name;
use crate::{Error, Result};

/// Follows the slots that a capture's commands use.
#[derive(Default)]
pub(super) struct CrossSlotCheck {
    /// The slot of each client's open transaction, once it has used a key.
    transactions: HashMap<Vec<u8>, Option<u16>>,
    /// The same for the latest script, whose commands follow it.
    script: Option<u16>,
    script_client: Vec<u8>,
}

impl CrossSlotCheck {
    /// Fails if `command` has keys in two slots, or leaves the slot of its script or transaction.
    pub fn check(&mut self, client: &[u8], command: &[&[u8]]) -> Result<()> {
        let Some(name) = command.first().and_then(|name| CommandName::new(name)) else {
            return Ok(());
        };
        let keys = keys_of(&name, &command[1..]);
        let stays_in = |slot: &mut Option<u16>, what: &dyn std::fmt::Display| {
            if keys.iter().map(|key| slot_of_name(key)).all(|it| *slot.get_or_insert(it) == it) {
                return Ok(());
            }
            Err(Error::input(format!(
                "a cluster refuses {what} across slots (CROSSSLOT). Give the keys one hash tag, \
                 as in {{user1}}:old and {{user1}}:new, or simulate one server with nodes=1"
            )))
        };
        let mut client = client;
        match name.bytes() {
            _ if client == b"lua" => {
                stays_in(&mut self.script, &"a script with keys")?;
                client = &self.script_client;
            }
            b"MULTI" => drop(self.transactions.insert(client.to_vec(), None)),
            b"EXEC" | b"DISCARD" | b"RESET" => drop(self.transactions.remove(client)),
            // Cluster clients send one of these for each slot.
            b"MGET" | b"MSET" | b"DEL" | b"UNLINK" | b"EXISTS" | b"TOUCH" => {}
            _ => {
                self.script = None;
                client.clone_into(&mut self.script_client);
                stays_in(&mut self.script, &name)?;
            }
        }
        let transaction = self.transactions.get_mut(client);
        transaction.map_or(Ok(()), |slot| stays_in(slot, &"a transaction with keys"))
    }
}

/// The arguments that are keys, as `COMMAND GETKEYS` finds them.
#[rustfmt::skip]
fn keys_of<'a>(name: &CommandName, arguments: &[&'a [u8]]) -> Vec<&'a [u8]> {
    let some = |from: usize, most: usize| arguments.iter().copied().skip(from).take(most);
    let number = |at: usize| arguments.get(at).and_then(|it| count(it)).unwrap_or(0) as usize;
    let counted = |at: usize| some(at + 1, number(at));
    let all = arguments.len();
    match name.bytes() {
        b"MGET" | b"DEL" | b"UNLINK" | b"EXISTS" | b"TOUCH" | b"WATCH" | b"PFCOUNT" | b"PFMERGE"
        | b"SDIFF" | b"SDIFFSTORE" | b"SINTER" | b"SINTERSTORE" | b"SUNION" | b"SUNIONSTORE" => {
            arguments.to_vec()
        }
        b"RENAME" | b"RENAMENX" | b"COPY" | b"SMOVE" | b"LMOVE" | b"BLMOVE" | b"RPOPLPUSH"
        | b"BRPOPLPUSH" | b"LCS" | b"ZRANGESTORE" | b"GEOSEARCHSTORE" => some(0, 2).collect(),
        b"MSET" | b"MSETNX" => some(0, all).step_by(2).collect(),
        b"MSETEX" => some(1, all).step_by(2).take(number(0)).collect(),
        b"BLPOP" | b"BRPOP" | b"BZPOPMIN" | b"BZPOPMAX" => some(0, all.saturating_sub(1)).collect(),
        b"BITOP" => some(1, all).collect(),
        b"OBJECT" | b"XGROUP" | b"XINFO" | b"MEMORY" => some(1, 1).collect(),
        b"LMPOP" | b"ZMPOP" | b"SINTERCARD" | b"ZDIFF" | b"ZINTER" | b"ZINTERCARD" | b"ZUNION" => {
            counted(0).collect()
        }
        b"EVAL" | b"EVALSHA" | b"EVAL_RO" | b"EVALSHA_RO" | b"FCALL" | b"FCALL_RO" | b"BLMPOP"
        | b"BZMPOP" => counted(1).collect(),
        b"ZDIFFSTORE" | b"ZINTERSTORE" | b"ZUNIONSTORE" => some(0, 1).chain(counted(1)).collect(),
        b"SORT" | b"GEORADIUS" | b"GEORADIUSBYMEMBER" => {
            let options = arguments.get(1..).unwrap_or_default();
            some(0, 1).chain(after("STORE", options)).chain(after("STOREDIST", options)).collect()
        }
        b"XREAD" | b"XREADGROUP" => {
            let first = some(0, all).position(|it| is(it, "STREAMS")).map_or(all, |at| at + 1);
            some(first, (all - first) / 2).collect()
        }
        _ => some(0, usize::from(names_a_key(name))).collect(),
    }
}
