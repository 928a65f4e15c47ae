//! Answers that change slowly.

use std::fmt::Display;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

/// The last good answer to a question.
#[derive(Debug)]
pub(crate) struct Cached<T>(Mutex<Option<(Instant, Arc<T>)>>);

impl<T> Default for Cached<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T> Cached<T> {
    /// The answer, fetched again if it is older than `max_age`. If that fails the old one serves, however old.
    pub(crate) async fn get<E: Display>(
        &self,
        max_age: Duration,
        fetch: impl Future<Output = Result<T, E>>,
    ) -> Result<Arc<T>, E> {
        let last = self.slot().clone();
        if let Some((fetched, answer)) = &last
            && fetched.elapsed() < max_age
        {
            return Ok(answer.clone());
        }
        match (fetch.await, last) {
            (Ok(answer), _) => Ok(self.slot().insert((Instant::now(), Arc::new(answer))).1.clone()),
            (Err(error), Some((_, answer))) => {
                tracing::warn!(%error, "a refresh failed, so the last good answer serves");
                Ok(answer)
            }
            (Err(error), None) => Err(error),
        }
    }

    fn slot(&self) -> MutexGuard<'_, Option<(Instant, Arc<T>)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_answer_is_kept_while_it_is_fresh_or_its_refresh_fails() {
        let (cached, minute) = (Cached::default(), Duration::from_mins(1));
        let get = async |answer: Result<u8, &'static str>| cached.get(minute, async { answer }).await.map(|it| *it);
        assert_eq!(get(Err("down")).await, Err("down"));
        assert_eq!(get(Ok(1)).await, Ok(1));
        assert_eq!(get(Ok(2)).await, Ok(1));
        tokio::time::sleep(minute).await;
        assert_eq!(get(Err("down")).await, Ok(1));
        assert_eq!(get(Ok(3)).await, Ok(3));
    }
}
