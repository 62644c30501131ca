//! The process that serves the browser view, and plain HTTP requests to it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::time::Duration;

use super::{BINARY, Rig, Value};

pub struct Web {
    pub url: String,
    pub host: String,
    pub token: String,
    pub process: Option<Child>,
}

impl Rig {
    pub fn web(&self, args: &[&str]) -> Web {
        let mut command = self.command(BINARY, &[&["web"], args].concat());
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut web = Web::printed_in(&lines.next().unwrap().unwrap());
        web.process = Some(process);
        web
    }
}

impl Web {
    pub fn printed_in(text: &str) -> Self {
        let (host, rest) = (text.split_once("http://").unwrap().1.split_once("/#")).unwrap();
        let token = &rest[..32];
        Self {
            url: format!("http://{host}/#{token}"),
            host: host.into(),
            token: token.into(),
            process: None,
        }
    }

    /// `line` is the method and the path. `headers` replace the usual ones of the same name.
    pub fn send(&self, line: &str, headers: &[(&str, &str)], body: &str) -> TcpStream {
        let (bearer, length) = (format!("Bearer {}", self.token), body.len().to_string());
        let usual = [
            ("Host", self.host.as_str()),
            ("Authorization", &bearer),
            ("Content-Length", &length),
        ];
        let kept =
            (usual.iter()).filter(|(name, _)| headers.iter().all(|(other, _)| other != name));
        let head = kept.chain(headers).filter(|(_, value)| !value.is_empty());
        let head = String::from_iter(head.map(|(name, value)| format!("{name}: {value}\r\n")));
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let limit = Some(Duration::from_secs(30));
        stream.set_read_timeout(limit).unwrap();
        // Version 1.0 gets its body without chunk headers.
        let request = format!("{line} HTTP/1.0\r\n{head}\r\n{body}");
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    /// The status, and the headers with the body.
    pub fn request(&self, line: &str, headers: &[(&str, &str)], body: &str) -> (u16, String) {
        let mut response = String::new();
        let mut stream = self.send(line, headers, body);
        stream.read_to_string(&mut response).unwrap();
        (response[9..12].parse().unwrap(), response)
    }

    pub fn json(&self, line: &str, body: Value) -> Value {
        let body = Some(body).filter(|body| !body.is_null());
        let (_, response) = self.request(line, &[], &body.map_or("".into(), |b| b.to_string()));
        serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap()
    }

    pub fn feed(&self) -> impl Iterator<Item = Value> + use<> {
        let lines = BufReader::new(self.send("GET /api/feed", &[], "")).lines();
        lines.filter_map(|line| serde_json::from_str(&line.unwrap()).ok())
    }
}

impl Drop for Web {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}
