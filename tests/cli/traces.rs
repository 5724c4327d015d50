//! Paje traces for tests: a standard header, and seeded random bodies.

use std::fmt::Write;

use fastrand::Rng;

const EVENTS: [(&str, &str); 18] = [
    ("DefineContainerType", "Alias Type Name"),
    ("DefineVariableType", "Alias Type Name Color"),
    ("DefineStateType", "Alias Type Name"),
    ("DefineEventType", "Alias Type Name"),
    ("DefineLinkType", "Alias Type StartContainerType EndContainerType Name"),
    ("DefineEntityValue", "Alias Type Name Color"),
    ("CreateContainer", "Time Alias Type Container Name"),
    ("DestroyContainer", "Time Type Name"),
    ("SetVariable", "Time Type Container Value"),
    ("AddVariable", "Time Type Container Value"),
    ("SubVariable", "Time Type Container Value"),
    ("SetState", "Time Type Container Value"),
    ("PushState", "Time Type Container Value"),
    ("PopState", "Time Type Container"),
    ("ResetState", "Time Type Container"),
    ("StartLink", "Time Type Container Value StartContainer Key"),
    ("EndLink", "Time Type Container Value EndContainer Key"),
    ("NewEvent", "Time Type Container Value"),
];

const TYPES: &str = r#"0 P 0 Process
0 T P Thread
2 S P Call
2 W T Work
1 V P Load "1 0 0"
3 E P Mark
4 L 0 P P Message
6 0 a P 0 alpha
6 0 b P 0 beta
"#;

fn define(event: usize, id: usize, fields: &[&str]) -> String {
    let lines = fields.iter().fold(String::new(), |lines, field| lines + "% " + field + " string\n");
    format!("%EventDef Paje{} {id}\n{lines}%EndEventDef\n", EVENTS[event].0)
}

/// A trace with the ids of SimGrid, the types above, and `body`, in which `;` ends a line.
pub fn with_body(body: &str) -> String {
    let standard = |event: usize| define(event, event, &Vec::from_iter(EVENTS[event].1.split(' ')));
    (0..EVENTS.len()).map(standard).collect::<String>() + TYPES + &body.replace("; ", "\n") + "\n"
}

/// Steps of a millisecond on `alpha`, from one to another, of which those numbered 300, 1300 and so on take 50.
pub fn steps(from: u32, to: u32) -> String {
    let step = |number: u32| {
        let (start, length) = (f64::from(number), if number % 1000 == 300 { 0.05 } else { 0.001 });
        format!("12 {start} S a step\n13 {} S a\n", start + length)
    };
    (from..to).map(step).collect()
}

struct Generator {
    random: Rng,
    text: String,
    /// For each definition: its event, its id and its fields.
    layouts: Vec<(usize, usize, Vec<&'static str>)>,
}

impl Generator {
    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.random.usize(..items.len())].clone()
    }

    /// Writes an event whose values are given in the standard order, sometimes under a new layout.
    fn emit(&mut self, event: usize, values: &[&str]) {
        let standard: Vec<&str> = EVENTS[event].1.split(' ').collect();
        if self.random.usize(..40) == 0 {
            let mut fields = [&standard, &["Size", "Note"][..self.random.usize(..3)]].concat();
            if self.random.bool() {
                self.random.shuffle(&mut fields);
            }
            let id = self.layouts.len() * self.pick(&[1, 1, 1000]);
            self.text += &define(event, id, &fields);
            self.layouts.push((event, id, fields));
        }
        let fitting: Vec<_> = self.layouts.iter().filter(|layout| layout.0 == event).cloned().collect();
        let (_, id, fields) = self.pick(&fitting);
        self.text += &id.to_string();
        for field in fields {
            let value = standard.iter().position(|name| *name == field).map_or("64", |at| values[at]);
            let gap = if self.random.usize(..20) == 0 { self.pick(&["\t", "  "]) } else { " " };
            let quote = if value.contains([' ', '#']) || self.random.usize(..30) == 0 { "\"" } else { "" };
            write!(self.text, "{gap}{quote}{value}{quote}").unwrap();
        }
        let end =
            if self.random.usize(..20) == 0 { self.pick(&[" # note\n", "\r\n", " \n\n"]) } else { "\n" };
        self.text += end;
    }
}

/// A trace that pj_dump accepts, for odd seeds only with `-z`. It ends with an event of its own instant.
pub fn random(seed: u64, steps: usize) -> String {
    let standard = |event: usize| (event, event, EVENTS[event].1.split(' ').collect());
    let layouts = (0..EVENTS.len()).map(standard).collect();
    let mut out = Generator { random: Rng::with_seed(seed), text: with_body(""), layouts };
    let mut values = ["x", "two words", "no#comment", "größe", "a-name-that-is-longer-than-a-vector"]
        .map(String::from)
        .to_vec();
    // For each process: its alias, its depth of states, and whether its variable is set.
    let mut processes = vec![("a".to_owned(), 0, false), ("b".to_owned(), 0, false)];
    let (mut clock, mut in_flight) = (0.0, Vec::new());
    for step in 0..steps {
        clock += out.pick(&[0.0, 0.0, 0.25, 1e-7, 0.001_234_5]);
        let (time, fresh) = (format!("{clock:.9}"), format!("n{step}"));
        let (value, chosen) = (out.pick(&values), out.random.usize(..processes.len()));
        let (alias, depth, is_set) = &mut processes[chosen];
        match out.random.usize(..100) {
            0..25 if *depth > 0 => {
                *depth -= 1;
                out.emit(13, &[&time, "S", alias]);
            }
            0..45 => {
                *depth += 1;
                out.emit(12, &[&time, "S", alias, &value]);
            }
            45..52 => {
                *depth = out.random.usize(..2);
                out.emit([14, 11][*depth], &[&time, "S", alias, &value]);
            }
            52..62 => {
                let (event, number) = (
                    if *is_set { out.random.usize(8..11) } else { 8 },
                    out.pick(&["0.1", "16777217", "2.5e3"]),
                );
                *is_set = true;
                out.emit(event, &[&time, "V", alias, number]);
            }
            62..68 => out.emit(17, &[&time, "E", alias, &value]),
            68..80 if !in_flight.is_empty() => {
                let (event, value, key): (usize, String, String) =
                    in_flight.swap_remove(out.random.usize(..in_flight.len()));
                out.emit(event, &[&time, "L", "0", &value, alias, &key]);
            }
            68..93 => {
                let (first, key) = (out.pick(&[15, 15, 15, 16]), fresh.repeat(out.pick(&[1, 1, 12])));
                out.emit(first, &[&time, "L", "0", &value, alias, &key]);
                in_flight.push((31 - first, value, key));
            }
            93..95 => {
                out.emit(6, &[&time, &fresh, "T", alias, "worker"]);
                out.emit(11, &[&time, "W", &fresh, &value]);
            }
            95 if chosen > 1 => out.emit(7, &[&time, "P", &processes.remove(chosen).0]),
            95..98 => {
                out.emit(6, &[&time, &fresh, "P", "0", &format!("rank {step}")]);
                processes.push((fresh, 0, false));
            }
            _ => {
                out.emit(5, &[&fresh, "S", &format!("defined {step}"), "1 1 0"]);
                values.push(fresh);
            }
        }
    }
    for (event, value, key) in in_flight.iter().filter(|_| seed.is_multiple_of(2)) {
        out.emit(*event, &[&format!("{clock:.9}"), "L", "0", value, "a", key]);
    }
    out.emit(17, &[&format!("{}", clock + 1.0), "E", "a", "last"]);
    out.text
}

/// Swaps, drops, repeats or shortens a few lines of data.
pub fn damaged(trace: &str, seed: u64, faults: usize) -> String {
    let (mut random, mut lines) = (Rng::with_seed(seed), Vec::from_iter(trace.lines()));
    let first = with_body("").lines().count();
    for _ in 0..faults {
        let (at, other) = (random.usize(first..lines.len()), random.usize(first..lines.len()));
        match random.usize(..4) {
            _ if lines[at].starts_with('%') || lines[other].starts_with('%') => {}
            0 => lines.swap(at, other),
            1 => lines[at] = "",
            2 => lines.insert(at, lines[other]),
            _ => lines[at] = lines[at].rsplit_once(' ').map_or("", |(start, _)| start),
        }
    }
    lines.join("\n") + "\n"
}
