//! The timeline in the Trace Event format, which Perfetto and `chrome://tracing` open.

use serde_json::{Value, json};
use warpscope_profile::{ActivityKind, Picture, Profile};

use super::json::kind_name;

const HOST: usize = 1;
const QUEUE: usize = 2;
/// The process of multiprocessor 0.
const MULTIPROCESSORS: usize = 3;

pub fn trace(profile: &Profile) -> String {
    let mut events = Vec::new();
    events.push(process(HOST, "host"));
    let names = profile.timeline.queues();
    // Further queues come after the multiprocessors.
    let rows = profile.timeline.picture.as_ref().map_or(0, Picture::multiprocessors);
    let pid = |queue| if queue == 0 { QUEUE } else { MULTIPROCESSORS + rows + queue };
    let mut commands = vec![Tracks::default(); names.len().max(1)];
    for queue in 0..commands.len() {
        let name = names.get(queue).map_or("queue".to_owned(), |name| format!("queue {name}"));
        events.push(process(pid(queue), &name));
    }
    for activity in &profile.timeline.activities {
        let time = (activity.start_seconds, activity.end_seconds);
        let (process, track) = match activity.kind {
            ActivityKind::HostSubmit | ActivityKind::HostWait => (HOST, 0),
            _ => {
                let queue = names.iter().position(|name| Some(*name) == activity.queue.as_deref());
                (pid(queue.unwrap_or(0)), commands[queue.unwrap_or(0)].place(time))
            }
        };
        events.push(slice(&activity.label, kind_name(activity.kind), (process, track), time));
    }
    if let Some(picture) = &profile.timeline.picture {
        occupancy(picture, &mut events);
        workgroups(profile, picture, &mut events);
    }
    let about = json!({ "device": profile.device.name, "times": "predicted by warpscope" });
    format!(
        "{{\"displayTimeUnit\":\"ns\",\"otherData\":{about},\"traceEvents\":[\n{}\n]}}\n",
        events.join(",\n")
    )
}

/// Slices on one track must not overlap. This holds when each track is free.
#[derive(Clone, Default)]
struct Tracks(Vec<f64>);

impl Tracks {
    /// Slices must come in order of their starts.
    fn place(&mut self, (start, end): (f64, f64)) -> usize {
        let track = self.0.iter().position(|&free| free <= start).unwrap_or_else(|| {
            self.0.push(0.0);
            self.0.len() - 1
        });
        self.0[track] = end;
        track
    }
}

fn process(pid: usize, name: &str) -> String {
    json!({ "ph": "M", "name": "process_name", "pid": pid, "args": { "name": name } }).to_string()
}

fn slice(name: &str, category: &str, (pid, track): (usize, usize), time: (f64, f64)) -> String {
    // Both ends are rounded to the viewer's nanoseconds, so that neighbours do not overlap.
    let (start, end) = ((time.0 * 1e9).round(), (time.1 * 1e9).round());
    format!(
        r#"{{"ph":"X","name":{},"cat":"{category}","pid":{pid},"tid":{},"ts":{},"dur":{}}}"#,
        Value::from(name),
        pid * 10_000 + track,
        start / 1e3,
        (end - start) / 1e3,
    )
}

fn occupancy(picture: &Picture, events: &mut Vec<String>) {
    let rows = picture.multiprocessors();
    for column in 0..=picture.columns() {
        let held = |row| if column < picture.columns() { picture.cell(row, column).0 } else { 0.0 };
        let percent = ((0..rows).map(held).sum::<f64>() / rows as f64 * 100.0).round();
        let ts = column as f64 * picture.column_seconds * 1e6;
        let args = json!({ "percent": percent });
        let event = json!({ "ph": "C", "name": "occupancy", "pid": QUEUE, "ts": ts, "args": args });
        events.push(event.to_string());
    }
}

fn workgroups(profile: &Profile, picture: &Picture, events: &mut Vec<String>) {
    let mut spans: Vec<_> = picture.spans.iter().flatten().collect();
    spans.sort_by(|a, b| a.start_seconds.total_cmp(&b.start_seconds));
    let mut places = vec![Tracks::default(); picture.multiprocessors()];
    for span in spans {
        let (row, time) = (span.multiprocessor as usize, (span.start_seconds, span.end_seconds));
        if places[row].0.is_empty() {
            events.push(process(MULTIPROCESSORS + row, &format!("multiprocessor {row}")));
        }
        let shader = &profile.shaders[profile.dispatches[span.dispatch as usize].shader].shader;
        let name = match span.workgroups {
            1 => format!("{} #{}", shader.name, span.first_workgroup),
            run => format!("{} #{} and {} more", shader.name, span.first_workgroup, run - 1),
        };
        let track = (MULTIPROCESSORS + row, places[row].place(time));
        events.push(slice(&name, "workgroup", track, time));
    }
}
