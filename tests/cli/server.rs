//! A running `ranklens view`, to ask as its page does.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use crate::program::RANKLENS;

pub struct Server {
    process: Child,
    host: String,
    token: String,
}

impl Server {
    pub fn of(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        Self::within(Path::new("."), arguments)
    }

    pub fn within(folder: &Path, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let mut command = Command::new(RANKLENS);
        command.current_dir(folder).args(["view", "--no-open"]).args(arguments);
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let address = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (host, token) = address.strip_prefix("http://").unwrap().split_once('/').unwrap();
        Self { process, host: host.into(), token: token.into() }
    }

    pub fn json(&self, route: &str) -> serde_json::Value {
        serde_json::from_str(&self.get(route)).unwrap()
    }

    pub fn get(&self, route: &str) -> String {
        let Self { host, token, .. } = self;
        let (mut stream, mut answer) = (TcpStream::connect(host).unwrap(), String::new());
        write!(stream, "GET /{token}{route} HTTP/1.0\r\nHost: {host}\r\n\r\n").unwrap();
        stream.read_to_string(&mut answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        assert!(head.contains(" 200 OK"), "{route}: {answer}");
        body.into()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}
