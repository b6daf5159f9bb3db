//! One client's connection.
//!
//! A reader and a writer, joined by a bounded queue, take turns in one task, so that a request
//! costs no hand-off between threads. A Produce queues its batches and a pending reply, and the
//! reader moves on: many requests then share one sync. Any other request first waits until all
//! earlier ones are answered, so it sees their effects, as it would in Kafka.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::messages::ApiKey;
use tokio::sync::watch;

use super::Shared;
use super::advice::Visit;
use super::closed::Closed;
use super::frames::{Frame, Frames};
use super::replies::Replies;
use super::socket::Socket;
use super::timeouts::Timeouts;
use crate::api::{Context, Request};

/// No client waits out a longer mute, and one that has left requests behind is not seen to go.
const PATIENCE: Duration = Duration::from_mins(10);

pub(super) struct Connection {
    socket: Socket,
    context: Context,
    visit: Visit,
    shared: Arc<Shared>,
    /// Closed when the server stops.
    stop: watch::Receiver<()>,
    frames: Frames,
    replies: Replies,
    timeouts: Timeouts,
}

impl Connection {
    pub fn new(
        socket: Socket,
        context: Context,
        visit: Visit,
        shared: Arc<Shared>,
        stop: watch::Receiver<()>,
    ) -> Self {
        Self {
            socket,
            context,
            visit,
            stop,
            frames: Frames::new(),
            replies: Replies::default(),
            timeouts: Timeouts::new(shared.broker.clock.clone()),
            shared,
        }
    }

    /// Serves the client until there is a reason not to. It must log in by `login_by_ms`.
    pub async fn run(&mut self, login_by_ms: i64) -> Closed {
        let Err(why) = self.serve(login_by_ms).await;
        if why.leaves_answers_owed() {
            // The first reason stands, whatever becomes of these.
            let _sent = self.send_all().await;
        }
        why
    }

    async fn serve(&mut self, login_by_ms: i64) -> Result<Infallible, Closed> {
        let mut login_ms = login_by_ms - self.timeouts.now_ms();
        loop {
            let limit = Duration::from_millis(login_ms.try_into().unwrap_or(0));
            if !self.context.is_admitted() {
                let login = tokio::time::timeout(limit, self.serve_while_admitted(false));
                Box::pin(login)
                    .await
                    .map_err(|_| Closed::NotAuthenticated)??;
            }
            // This ends when the client starts to renew its session.
            self.serve_while_admitted(true).await?;
            login_ms = self.shared.broker.config.security.authentication_timeout_ms;
        }
    }

    async fn serve_while_admitted(&mut self, is_admitted: bool) -> Result<(), Closed> {
        while self.context.is_admitted() == is_admitted {
            // Frames that are already here go first, so that their answers share a write.
            let was_full = self.replies.is_full(&self.shared.budget);
            if !was_full && let Some(frame) = self.frames.take(&self.shared, is_admitted)? {
                self.handle(frame).await?;
                continue;
            }
            self.send_ready().await?;
            self.replies.closing.take().map_or(Ok(()), Err)?;
            let (is_owing, is_full) = (
                !self.replies.is_empty(),
                self.replies.is_full(&self.shared.budget),
            );
            if was_full && !is_full {
                continue;
            }
            let fill = self
                .frames
                .fill(&mut self.socket, &mut self.timeouts, &self.shared);
            tokio::select! {
                biased;
                _ = self.stop.changed() => return Err(Closed::Stopping),
                () = self.replies.first_is_ready(), if is_owing => {}
                filled = fill, if !is_full => filled?,
            }
        }
        Ok(())
    }

    async fn handle(&mut self, frame: Frame) -> Result<(), Closed> {
        let request = Request::parse(frame.bytes, &self.context)?;
        let api = request.api;
        if api.key != ApiKey::Produce as i16 {
            self.send_all().await?;
        }
        self.visit.note(api.key);
        let answer = request.answer(&mut self.context, frame.charge);
        let mut reply = tokio::select! {
            biased;
            reply = answer => reply?,
            why = self.frames.hung_up(&mut self.socket), if api.is_cancellable => return Err(why),
            _ = self.stop.changed(), if api.is_cancellable => return Err(Closed::Stopping),
        };
        let closing = reply.closing.take();
        self.replies.push(reply);
        self.timeouts.restart();
        closing.map_or(Ok(()), |why| Err(Closed::from(why)))?;
        match self.context.take_mute() {
            Some(time) => Box::pin(self.mute(time)).await,
            None => Ok(()),
        }
    }

    /// Sends what is owed, and takes no request for `time`. That counts as no stall of the client's.
    async fn mute(&mut self, time: Duration) -> Result<(), Closed> {
        let unmuted = tokio::time::sleep(time);
        self.send_all().await?;
        let idle_ms_max = self.shared.broker.config.network.idle_ms_max;
        let may_idle_out = time > PATIENCE && idle_ms_max >= 0;
        tokio::select! {
            () = unmuted => {}
            () = self.context.quotas_changed() => {}
            why = self.timeouts.run_out(idle_ms_max, Closed::Idle), if may_idle_out => return Err(why),
            _ = self.stop.changed() => return Err(Closed::Stopping),
            why = self.frames.left(&mut self.socket) => return Err(why),
        }
        self.timeouts.restart();
        Ok(())
    }

    async fn send_all(&mut self) -> Result<(), Closed> {
        while !self.replies.is_empty() {
            self.replies.first_is_ready().await;
            self.send_ready().await?;
        }
        Ok(self.replies.closing.take().map_or(Ok(()), Err)?)
    }

    async fn send_ready(&mut self) -> Result<(), Closed> {
        let Some(outgoing) = self.replies.take_ready(&self.shared.budget) else {
            return Ok(());
        };
        let stall_ms_max = self.shared.broker.config.network.stall_ms_max;
        let sent = outgoing
            .send(&mut self.socket, &mut self.timeouts, stall_ms_max)
            .await;
        if sent.is_err() {
            // Half a frame has gone, so nothing else may follow it.
            self.replies = Replies::default();
            let _best_effort = self.socket.reset_on_close();
        }
        sent
    }
}
