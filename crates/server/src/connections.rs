//! Accepting connections, so that clients which stall or idle cannot use the server up.

use axum::Router;
use hyper::{
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use parking_lot::Mutex;
use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::{Duration, Instant},
};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::{TcpListener, TcpStream},
    runtime::Runtime,
    task::JoinHandle,
};

/// How long a client may send nothing, or read nothing, while the server waits for it.
pub(crate) const CLIENT_PATIENCE: Duration = Duration::from_secs(30);
const MAX_CONNECTIONS: u64 = 512;
/// A connection may hold a file too, and the databases need many.
const DESCRIPTORS_PER_CONNECTION: u64 = 4;
/// For each direction of a connection. It also bounds a request's head.
const BUFFER_BYTES: usize = 64 << 10;
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
struct Activity {
    /// When a byte last moved.
    moved_at: Instant,
    /// Whether a request is being answered, so that it may be the client who waits.
    is_working: bool,
}

struct Connection {
    activity: Arc<Mutex<Activity>>,
    task: JoinHandle<()>,
}

/// Hands a listener over to the runtime that will serve it.
pub(crate) fn register(
    listener: std::net::TcpListener,
    runtime: &Runtime,
) -> io::Result<TcpListener> {
    listener.set_nonblocking(true)?;
    let _context = runtime.enter();
    TcpListener::from_std(listener)
}

/// Serves until it is dropped.
pub(crate) async fn serve(listener: TcpListener, router: Router) {
    let descriptors = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    let limit = descriptors.map_or(MAX_CONNECTIONS, |count| count / DESCRIPTORS_PER_CONNECTION);
    let limit = limit.clamp(1, MAX_CONNECTIONS) as usize;
    let mut open: Vec<Connection> = Vec::new();
    let mut sweeps = tokio::time::interval(SWEEP_INTERVAL);
    loop {
        tokio::select! {
            _ = sweeps.tick() => close_stalled(&mut open),
            accepted = listener.accept() => {
                open.retain(|connection| !connection.task.is_finished());
                if open.len() >= limit {
                    close_least_active(&mut open).await;
                }
                match accepted {
                    Ok((stream, _)) => open.push(Connection::start(stream, router.clone())),
                    Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
                }
            }
        }
    }
}

fn close_stalled(open: &mut Vec<Connection>) {
    let is_stalled = |connection: &mut Connection| {
        let activity = *connection.activity.lock();
        !activity.is_working && activity.moved_at.elapsed() > CLIENT_PATIENCE
    };
    open.extract_if(.., is_stalled).for_each(|connection| connection.task.abort());
}

/// Spares requests under way, unless they are most of the connections.
async fn close_least_active(open: &mut Vec<Connection>) {
    let activities: Vec<Activity> =
        open.iter().map(|connection| *connection.activity.lock()).collect();
    let spares_work =
        activities.iter().filter(|activity| activity.is_working).count() * 2 <= open.len();
    let least_active = (activities.iter().enumerate())
        .min_by_key(|(_, activity)| (activity.is_working && spares_work, activity.moved_at));
    if let Some((position, _)) = least_active {
        let task = open.swap_remove(position).task;
        task.abort();
        // Its descriptor is free only once the task has ended.
        let _ = task.await;
    }
}

impl Connection {
    fn start(stream: TcpStream, router: Router) -> Self {
        // Without this, the second part of an answer can wait 40 ms. It is no reason to refuse one.
        let _ = stream.set_nodelay(true);
        let activity =
            Arc::new(Mutex::new(Activity { moved_at: Instant::now(), is_working: false }));
        let stream = TokioIo::new(Watched { stream, activity: Arc::clone(&activity) });

        let router = TowerToHyperService::new(router);
        let shared = Arc::clone(&activity);
        let service = service_fn(move |request| {
            let activity = Arc::clone(&shared);
            activity.lock().is_working = true;
            let response = router.call(request);
            async move {
                let response = response.await;
                *activity.lock() = Activity { moved_at: Instant::now(), is_working: false };
                response
            }
        });
        let task = tokio::spawn(async move {
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new())
                .header_read_timeout(CLIENT_PATIENCE)
                .max_buf_size(BUFFER_BYTES);
            // A connection that fails concerns only its client.
            let _ = http.serve_connection(stream, service).await;
        });
        Self { activity, task }
    }
}

/// A stream that notes when bytes move.
struct Watched {
    stream: TcpStream,
    activity: Arc<Mutex<Activity>>,
}

impl Watched {
    fn note<T>(&self, poll: Poll<T>) -> Poll<T> {
        if poll.is_ready() {
            self.activity.lock().moved_at = Instant::now();
        }
        poll
    }
}

impl AsyncRead for Watched {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.stream).poll_read(context, buffer);
        self.note(poll)
    }
}

impl AsyncWrite for Watched {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let poll = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.note(poll)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
