//! Passes batches from one producer to many consumers, across threads if there are several.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, TrySendError, sync_channel};
use std::thread;
use std::time::Duration;

use crate::{Error, Result};

/// How many batches the producer may be ahead of the slowest thread.
const QUEUE_LENGTH: usize = 24;
/// A producer that is so far ahead sleeps this long and tries again. If it blocked instead, waking
/// it would cost a consumer a system call for each batch.
const RETRY_AFTER: Duration = Duration::from_micros(150);

/// Passes a batch on, and says whether more are wanted. What it leaves in the batch's place may be
/// an earlier batch, to be cleared and filled again.
pub(crate) type SendBatch<'a, B> = &'a mut dyn FnMut(&mut B) -> bool;

/// Something that takes batches one at a time.
pub(crate) trait Consumer<B> {
    /// What it makes of them.
    type Output;

    /// Takes the next batch, and says whether it wants more.
    fn consume(&mut self, batch: &B) -> Result<bool>;

    /// Ends, after the last batch or the last that it wanted.
    fn finish(self) -> Result<Self::Output>;
}

/// Gives one consumer all batches, on this thread.
pub(crate) fn consume_all<B, C: Consumer<B>>(
    produce: impl FnOnce(SendBatch<B>) -> Result<()>,
    consumer: C,
) -> Result<C::Output> {
    let mut subscription = Subscription::new(Ok(consumer));
    let produced = produce(&mut |batch| subscription.offer(batch));
    subscription.finish(&produced)
}

/// Starts `count` consumers, gives each the batches of `produce`, and returns their outputs in order.
///
/// With one thread, all is done on the calling one. Otherwise that one produces, and the consumers
/// are dealt to up to `threads` others. The outputs and the error are the same either way.
pub(crate) fn broadcast<B: Default + Send + Sync, C: Consumer<B, Output: Send>>(
    threads: usize,
    produce: impl FnOnce(SendBatch<B>) -> Result<()>,
    count: usize,
    start: impl Fn(usize) -> Result<C> + Sync,
) -> Result<Vec<C::Output>> {
    let start = |index| Subscription::new(start(index));
    if threads == 1 {
        let mut subscriptions: Vec<_> = (0..count).map(start).collect();
        let produced = produce(&mut |batch| offer_to_all(&mut subscriptions, batch));
        return subscriptions.into_iter().map(|it| it.finish(&produced)).collect();
    }
    let threads = threads.min(count);
    thread::scope(|scope| {
        let (mut queues, mut workers) = (Queues::default(), Vec::new());
        for first in 0..threads {
            let (sender, receiver) = sync_channel::<Result<Arc<B>>>(QUEUE_LENGTH);
            let work = move || {
                let mut subscriptions: Vec<_> =
                    (first..count).step_by(threads).map(start).collect();
                let mut produced = Ok(());
                for batch in receiver {
                    match batch {
                        Ok(batch) if offer_to_all(&mut subscriptions, &*batch) => {}
                        Ok(_) => break,
                        Err(error) => produced = Err(error),
                    }
                }
                subscriptions.into_iter().map(|it| it.finish(&produced)).collect::<Vec<_>>()
            };
            let worker = thread::Builder::new().spawn_scoped(scope, work);
            workers
                .push(worker.map_err(|it| Error::System(format!("cannot start threads: {it}")))?);
            queues.senders.push(sender);
        }
        if let Err(error) = produce(&mut |batch| queues.send_batch(batch)) {
            queues.send(|| Err(error.clone()));
        }
        drop(queues);
        let joined = workers.into_iter().map(|worker| {
            worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).into_iter()
        });
        let mut outputs: Vec<_> = joined.collect();
        (0..count).filter_map(|index| outputs[index % threads].next()).collect()
    })
}

/// A consumer or its error, and whether it takes more batches.
struct Subscription<C> {
    consumer: Result<C>,
    wants_more: bool,
}

impl<C> Subscription<C> {
    fn new(consumer: Result<C>) -> Self {
        Self { wants_more: consumer.is_ok(), consumer }
    }

    /// Says whether the consumer wants more.
    fn offer<B>(&mut self, batch: &B) -> bool
    where
        C: Consumer<B>,
    {
        if let (true, Ok(consumer)) = (self.wants_more, &mut self.consumer) {
            let outcome = consumer.consume(batch);
            self.wants_more = outcome == Ok(true);
            if let Err(error) = outcome {
                self.consumer = Err(error);
            }
        }
        self.wants_more
    }

    /// The producer's error counts only if the consumer was still waiting for batches.
    fn finish<B>(self, produced: &Result<()>) -> Result<C::Output>
    where
        C: Consumer<B>,
    {
        if self.wants_more {
            produced.clone()?;
        }
        self.consumer?.finish()
    }
}

/// Says whether any wants more.
fn offer_to_all<B>(subscriptions: &mut [Subscription<impl Consumer<B>>], batch: &B) -> bool {
    subscriptions.iter_mut().fold(false, |wanted, it| it.offer(batch) | wanted)
}

/// The producer's end of the queues to the consumers' threads.
#[derive(Default)]
struct Queues<B> {
    senders: Vec<SyncSender<Result<Arc<B>>>>,
    /// Oldest first. Keeping them means that no consumer frees one, and that each is used again.
    sent: VecDeque<Arc<B>>,
}

impl<B: Default> Queues<B> {
    fn send_batch(&mut self, batch: &mut B) -> bool {
        let full = Arc::new(std::mem::take(batch));
        self.send(|| Ok(full.clone()));
        self.sent.push_back(full);
        if let Some(used) = self.sent.front_mut().and_then(Arc::get_mut) {
            std::mem::swap(batch, used);
            self.sent.pop_front();
        }
        !self.senders.is_empty()
    }

    /// Drops the queues of threads that want no more.
    fn send(&mut self, message: impl Fn() -> Result<Arc<B>>) {
        self.senders.retain(|sender| {
            let mut sent = sender.try_send(message());
            while let Err(TrySendError::Full(message)) = sent {
                thread::sleep(RETRY_AFTER);
                sent = sender.try_send(message);
            }
            sent.is_ok()
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Sum {
        last_wanted: u32,
        sum: u32,
    }

    impl Consumer<u32> for Sum {
        type Output = u32;

        fn consume(&mut self, &number: &u32) -> Result<bool> {
            self.sum += number;
            Ok(number < self.last_wanted)
        }

        fn finish(self) -> Result<u32> {
            Ok(self.sum)
        }
    }

    fn sums(threads: usize, last_wanted: &[u32]) -> Result<Vec<u32>> {
        let count_to_100_then_fail = |send: SendBatch<u32>| {
            _ = (1..=100).all(|mut number| send(&mut number));
            Err(Error::input("a bad row"))
        };
        let start = |index: usize| Ok(Sum { last_wanted: last_wanted[index], sum: 0 });
        broadcast(threads, count_to_100_then_fail, last_wanted.len(), start)
    }

    #[test]
    fn the_producers_error_reaches_only_consumers_that_wanted_more() {
        for threads in 1..=4 {
            assert_eq!(sums(threads, &[100, 1, 9]), Ok(vec![5050, 1, 45]));
            assert_eq!(sums(threads, &[9, 101]), Err(Error::input("a bad row")));
        }
    }
}
