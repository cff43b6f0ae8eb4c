//! Hands batches from their maker to their user, across threads if a core is free.

use std::sync::mpsc::{TrySendError, channel, sync_channel};
use std::thread;
use std::time::Duration;

use crate::Result;

/// Batches that the maker may be ahead by.
const LEAD: usize = 8;
/// A maker that is ahead naps rather than waits, since waking it would cost the user a system call.
const NAP: Duration = Duration::from_micros(50);

/// Takes a batch and leaves an empty one. Says whether more are wanted.
pub(crate) type Handover<'a, T> = &'a mut dyn FnMut(&mut Vec<T>) -> bool;

/// Runs `make`, and shows each of its batches to `take` until that wants no more.
///
/// `take` sees the same batches and the same error whether or not `make` has its `own_thread`.
pub(crate) fn relay<T: Send>(
    own_thread: bool,
    make: impl FnOnce(Handover<T>) -> Result<()> + Send,
    mut take: impl FnMut(&[T]) -> Result<bool>,
) -> Result<()> {
    let mut wanted = Ok(true);
    let mut use_up = |batch: &mut Vec<T>| {
        if wanted == Ok(true) {
            wanted = take(batch);
        }
        batch.clear();
        wanted == Ok(true)
    };
    let made = if own_thread { across_threads(make, &mut use_up) } else { make(&mut use_up) };
    if wanted? { made } else { Ok(()) }
}

fn across_threads<T: Send>(
    make: impl FnOnce(Handover<T>) -> Result<()> + Send,
    use_up: Handover<T>,
) -> Result<()> {
    let (send_full, full) = sync_channel(LEAD);
    let (send_spare, spare) = channel();
    thread::scope(|scope| {
        let maker = scope.spawn(move || {
            make(&mut |batch| {
                let empty = spare.try_recv().unwrap_or_default();
                let mut sent = send_full.try_send(std::mem::replace(batch, empty));
                while let Err(TrySendError::Full(batch)) = sent {
                    thread::sleep(NAP);
                    sent = send_full.try_send(batch);
                }
                sent.is_ok()
            })
        });
        for mut batch in full {
            if !use_up(&mut batch) {
                break;
            }
            // A maker that has finished needs no spares.
            let _ = send_spare.send(batch);
        }
        maker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    fn count_to_ten_then_fail(hand_over: Handover<u32>) -> Result<()> {
        let mut batch = Vec::new();
        for number in 1..=10 {
            batch.push(number);
            if !hand_over(&mut batch) {
                break;
            }
        }
        Err(Error::input("a bad row"))
    }

    #[test]
    fn a_fault_in_what_was_made_ahead_but_never_used_is_no_error() {
        for own_thread in [false, true] {
            for (last_wanted, sum, fails) in [(9, 45, false), (11, 55, true)] {
                let mut seen = 0;
                let outcome = relay(own_thread, count_to_ten_then_fail, |batch| {
                    seen += batch.iter().sum::<u32>();
                    Ok(batch[0] < last_wanted)
                });
                assert_eq!((seen, outcome.is_err()), (sum, fails));
            }
        }
    }
}
