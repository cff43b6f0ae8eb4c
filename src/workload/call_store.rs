//! Keeps calls from when their requests are made until those are handed to a run.

use crate::command::{Call, Command, Request};

/// The calls that have been made but not taken, by the index that their requests have.
#[derive(Default)]
pub(super) struct CallStore {
    calls: Vec<Option<Call>>,
    free: Vec<u32>,
}

impl CallStore {
    /// Keeps a call, and gives the command that refers to it.
    #[inline]
    pub fn add(&mut self, call: Call) -> Command {
        let index = self.free.pop().unwrap_or_else(|| {
            self.calls.push(None);
            self.calls.len() as u32 - 1
        });
        self.calls[index as usize] = Some(call);
        Command::Call(index)
    }

    /// Hands over the calls that `requests` refer to, and makes the requests refer to that list.
    pub fn take(&mut self, requests: &mut [Request]) -> Vec<Call> {
        let mut calls =
            Vec::with_capacity((self.calls.len() - self.free.len()).min(requests.len()));
        let any = !self.calls.is_empty();
        for request in requests.iter_mut().take_while(|_| any) {
            if let Command::Call(index) = &mut request.command {
                self.free.push(*index);
                calls.extend(self.calls[*index as usize].take());
                *index = calls.len() as u32 - 1;
            }
        }
        calls
    }
}
