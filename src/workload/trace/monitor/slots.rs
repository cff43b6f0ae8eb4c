//! Finds the commands, scripts and transactions of a capture that a cluster would refuse.

use std::collections::HashMap;

use crate::command::{CommandSpec, slot_of_name};
use crate::workload::patterns::Pseudonym;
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

fn slot_of(name: &[u8]) -> u16 {
    Pseudonym::read(name).map_or_else(|| slot_of_name(name), |pseudonym| pseudonym.slot)
}

impl CrossSlotCheck {
    /// Fails if `command` has keys in two slots, or leaves the slot of its script or transaction.
    pub fn check(&mut self, client: &[u8], command: &[&[u8]]) -> Result<()> {
        let Some(spec) = command.first().and_then(|name| CommandSpec::named(name)) else {
            return Ok(());
        };
        let keys = Vec::from_iter(spec.key_positions(command).map(|at| command[at]));
        let stays_in = |slot: &mut Option<u16>, what: &dyn std::fmt::Display| {
            if keys.iter().map(|key| slot_of(key)).all(|it| *slot.get_or_insert(it) == it) {
                return Ok(());
            }
            Err(Error::input(format!(
                "a cluster refuses {what} across slots (CROSSSLOT). Give the keys one hash tag, \
                 as in {{user1}}:old and {{user1}}:new, or simulate one server with nodes=1"
            )))
        };
        let mut client = client;
        match spec.name.as_bytes() {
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
                stays_in(&mut self.script, &spec.name)?;
            }
        }
        let transaction = self.transactions.get_mut(client);
        transaction.map_or(Ok(()), |slot| stays_in(slot, &"a transaction with keys"))
    }
}
