use serde_json::Value;
use std::{
    collections::HashMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Weak},
    thread,
};

type Handler = dyn Fn(&Request<'_>) -> Reply + Send + Sync;

/// Stands between a client and a node, and lets a closure decide what becomes of each request.
///
/// It speaks HTTP itself, because no server library lets a handler break the protocol.
#[expect(missing_debug_implementations, reason = "it holds a closure")]
pub struct Proxy {
    address: SocketAddr,
    /// The threads serve for as long as this lives.
    handler: Option<Arc<Handler>>,
}

/// One HTTP request to a [`Proxy`].
#[derive(Debug)]
pub struct Request<'a> {
    /// The path and the query.
    pub target: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    body: Value,
    node_url: &'a str,
}

/// What a [`Proxy`] sends back.
#[derive(Debug)]
pub enum Reply {
    /// JSON, with status 200.
    Json(Value),
    /// Any status and body.
    Status(u16, String),
    /// Status 429, with this many seconds in `Retry-After`.
    RetryAfter(u64),
    /// The connection closes halfway through the body.
    CutShort,
    /// The connection closes without an answer.
    Drop,
}

impl Proxy {
    /// Listens on a free port of loopback.
    pub fn start(
        node_url: &str,
        handler: impl Fn(&Request<'_>) -> Reply + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let address = listener.local_addr()?;
        let handler = Arc::new(handler) as Arc<Handler>;
        let node_url = node_url.to_owned();
        let weak = Arc::downgrade(&handler);
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| weak.strong_count() > 0) {
                let node_url = node_url.clone();
                let weak = weak.clone();
                thread::spawn(move || serve(&stream, &node_url, &weak));
            }
        });
        Ok(Self { address, handler: Some(handler) })
    }

    /// Its endpoint. Any path may be added.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.handler = None;
        // The listener notices only when a connection wakes it.
        let _ = TcpStream::connect(self.address);
    }
}

impl Request<'_> {
    /// Its one call, or the calls of its batch.
    pub fn calls(&self) -> &[Value] {
        self.body.as_array().map_or(std::slice::from_ref(&self.body), Vec::as_slice)
    }

    /// Whether it calls a method whose name begins like this.
    pub fn asks_for(&self, prefix: &str) -> bool {
        let mut methods = self.calls().iter().filter_map(|call| call["method"].as_str());
        methods.any(|method| method.starts_with(prefix))
    }

    /// The node's own answer.
    pub fn forward(&self) -> Reply {
        crate::post(self.node_url, &self.body).map_or(Reply::Drop, Reply::Json)
    }

    /// The node's answer, after `change` has seen each call with its response object.
    pub fn rewrite(&self, mut change: impl FnMut(&Value, &mut Value)) -> Reply {
        let Reply::Json(mut answer) = self.forward() else { return Reply::Drop };
        let responses = match &mut answer {
            Value::Array(responses) => responses.as_mut_slice(),
            response => std::slice::from_mut(response),
        };
        for response in responses {
            if let Some(call) = self.calls().iter().find(|call| call["id"] == response["id"]) {
                change(call, response);
            }
        }
        Reply::Json(answer)
    }
}

fn serve(mut stream: &TcpStream, node_url: &str, handler: &Weak<Handler>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream);
    while let Some(request) = read_request(&mut reader, node_url)?
        && let Some(handler) = handler.upgrade()
    {
        let response = |status: u16, header: &str, body: &str| {
            format!("HTTP/1.1 {status} \r\n{header}Content-Length: {}\r\n\r\n{body}", body.len())
        };
        let text = match handler(&request) {
            Reply::Json(body) => response(200, "", &body.to_string()),
            Reply::Status(status, body) => response(status, "", &body),
            Reply::RetryAfter(seconds) => response(429, &format!("Retry-After: {seconds}\r\n"), ""),
            Reply::CutShort => {
                let whole = response(200, "", r#"{"result":null}"#);
                return stream.write_all(&whole.as_bytes()[..whole.len() - 7]);
            }
            Reply::Drop => break,
        };
        stream.write_all(text.as_bytes())?;
    }
    Ok(())
}

/// `None` once the client has closed the connection.
fn read_request<'a>(
    reader: &mut BufReader<&TcpStream>,
    node_url: &'a str,
) -> io::Result<Option<Request<'a>>> {
    let mut head = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let Some(first_line) = head.next() else { return Ok(None) };
    let target = first_line.split(' ').nth(1).unwrap_or_default().to_owned();
    let headers: HashMap<_, _> = head
        .filter_map(|line| line.split_once(": ").map(|(name, v)| (name.to_lowercase(), v.into())))
        .collect();
    let length = headers.get("content-length").and_then(|length: &String| length.parse().ok());
    let body = serde_json::from_reader(reader.take(length.unwrap_or(0)))?;
    Ok(Some(Request { target, headers, body, node_url }))
}
