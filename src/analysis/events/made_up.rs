//! Runs for tests, written one communication after another.

use std::fmt::Write;

use fastrand::Rng;

use crate::model::Run;

/// An event graph in GraphML, where any receive may be a wildcard.
#[derive(Default)]
pub(crate) struct MadeUp {
    elements: String,
    events: usize,
}

impl MadeUp {
    /// Returns the event's number.
    pub fn call(&mut self, rank: usize, kind: &str) -> usize {
        let number = self.events;
        let values = format!(r#"<data key="event_type">{kind}</data><data key="process_id">{rank}</data>"#);
        let time = format!(r#"<data key="logical_time">{number}</data>"#);
        write!(self.elements, r#"<node id="n{number}">{values}{time}</node>"#).unwrap();
        self.events += 1;
        number
    }

    fn join(&mut self, source: usize, target: usize) {
        write!(self.elements, r#"<edge source="n{source}" target="n{target}"/>"#).unwrap();
    }

    pub fn receive(&mut self, rank: usize, send: usize) {
        let receive = self.call(rank, "recv");
        self.join(send, receive);
    }

    /// Messages to near ranks, of which some are long under way, and now and then a collective.
    pub fn at_random(random: &mut Rng, ranks: usize, messages: usize) -> Self {
        let (mut own, mut under_way) = (Self::default(), Vec::new());
        for _ in 0..messages {
            let from = random.usize(..ranks);
            under_way.push(((from + ranks - 2 + random.usize(..5)) % ranks, own.call(from, "send")));
            while !under_way.is_empty() && random.bool() {
                let (to, send) = under_way.remove(random.usize(..under_way.len()));
                own.receive(to, send);
            }
            if random.usize(..messages) < 3 {
                let kind = random.choice(["barrier", "bcast", "reduce", "scan"]).unwrap();
                let calls = Vec::from_iter((0..ranks).map(|rank| own.call(rank, kind)));
                let (root, other) = (calls[from], calls[(from + 1) % ranks]);
                if kind == "reduce" { own.join(other, root) } else { own.join(root, other) }
            }
        }
        under_way.into_iter().for_each(|(to, send)| own.receive(to, send));
        own
    }

    pub fn run(&self) -> Run {
        let keys = ["event_type", "process_id", "logical_time"]
            .map(|name| format!(r#"<key id="{name}" attr.name="{name}"/>"#));
        let file = tempfile::NamedTempFile::new().unwrap();
        let text = format!("<graphml>{}<graph>{}</graph></graphml>", keys.concat(), self.elements);
        std::fs::write(&file, text).unwrap();
        crate::open(&file).unwrap()
    }
}
