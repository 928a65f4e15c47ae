//! Answers that change slowly.

use std::fmt::Display;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

/// The last good answer to a question.
#[derive(Debug)]
pub(crate) struct Cached<T> {
    last: Mutex<Option<(Instant, Arc<T>)>>,
    /// Those who ask together wait for one fetch. Those who are content with the last answer wait for nothing.
    fetching: tokio::sync::Mutex<()>,
}

impl<T> Default for Cached<T> {
    fn default() -> Self {
        Self { last: Mutex::default(), fetching: tokio::sync::Mutex::default() }
    }
}

impl<T> Cached<T> {
    /// The answer, fetched again if it is older than `max_age`. If that fails the old one serves, however old.
    pub(crate) async fn get<E: Display>(
        &self,
        max_age: Duration,
        fetch: impl Future<Output = Result<T, E>>,
    ) -> Result<Arc<T>, E> {
        if let Some(answer) = self.younger_than(max_age) {
            return Ok(answer);
        }
        let _turn = self.fetching.lock().await;
        if let Some(answer) = self.younger_than(max_age) {
            return Ok(answer);
        }
        match (fetch.await, self.younger_than(Duration::MAX)) {
            (Ok(answer), _) => Ok(self.last().insert((Instant::now(), Arc::new(answer))).1.clone()),
            (Err(error), Some(answer)) => {
                tracing::warn!(%error, "a refresh failed, so the last good answer serves");
                Ok(answer)
            }
            (Err(error), None) => Err(error),
        }
    }

    fn younger_than(&self, age: Duration) -> Option<Arc<T>> {
        self.last().as_ref().filter(|(fetched, _)| fetched.elapsed() < age).map(|(_, answer)| answer.clone())
    }

    fn last(&self) -> MutexGuard<'_, Option<(Instant, Arc<T>)>> {
        self.last.lock().unwrap_or_else(PoisonError::into_inner)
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
