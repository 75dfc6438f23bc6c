//! The timeline as SVG.
//!
//! ```text
//!                0      100 ms    200 ms
//! heap           ▁▃▅█▃▅█▃▅█▃▅█▃▅█▃▅█        48 MB
//! 1 main         ██▃──────────────▃█      12.0 ms    a bar's height is its share of the column
//! pauses             ▌  ▌  ▌  ▌  ▌        31.5 ms
//! ```

use std::fmt::Write as _;
use std::io::Write;
use std::ops::Range;

use anyhow::Result;

use super::lanes::{COLUMNS, Lane, Lanes, Subject};
use crate::{Log, Names, text};

const LEFT: usize = 200;
const RIGHT: usize = LEFT + COLUMNS;
const WIDTH: usize = RIGHT + 130;
const TOP: usize = 34;
const HEAP_HEIGHT: usize = 96;
const BAR_HEIGHT: usize = 16;
const ROW_HEIGHT: usize = 22;
const GROUP_GAP: usize = 10;

/// However little of a column a row has, its bar is this high.
const LEAST_BAR: usize = 3;

const TITLE_CHARACTERS: usize = 22;
const MOST_TICKS: u64 = 9;

const INK: &str = "#24292f";
const FAINT: &str = "#6e7781";
const GRID: &str = "#e3e6ea";

/// Draws the part of the timeline that lies in `window`, in nanoseconds from its start.
pub fn draw(
    log: &mut Log,
    names: &Names,
    window: Range<u64>,
    mut output: impl Write,
) -> Result<()> {
    let lanes = Lanes::read(log, names, window)?;
    let mut body = Svg::default();
    body.heap(&lanes.heap);
    let (mut top, mut last_group) = (TOP + HEAP_HEIGHT, None);
    for lane in &lanes.lanes {
        let (group, colour) = style(lane.subject);
        top += if last_group.replace(group) == Some(group) { 0 } else { GROUP_GAP };
        body.lane(lane, &lanes, top, colour);
        top += ROW_HEIGHT;
    }
    let note = format!(
        "A column is {}, and a bar's height is the share of it. A thin line is a goroutine that waits.",
        text::duration(lanes.column_time().ceil() as u64)
    );
    body.text(LEFT, top + 18, "start", FAINT, &note);
    let mut axis = Svg::default();
    axis.axis(&lanes.time, top);
    let height = top + 30;
    write!(
        output,
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
         viewBox=\"0 0 {WIDTH} {height}\" font-family=\"sans-serif\" font-size=\"12\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{}{}</svg>\n",
        axis.0, body.0
    )?;
    Ok(())
}

/// Rows of a group lie closer together.
fn style(subject: Subject) -> (u8, &'static str) {
    match subject {
        Subject::Goroutines => (0, "#2a72c4"),
        Subject::FullCollections | Subject::MinorCollections => (1, "#b79ad8"),
        Subject::Marking => (1, "#d1402f"),
        Subject::Sweeping => (1, "#e8962e"),
        Subject::Snapshots => (1, "#57606a"),
        Subject::Imports | Subject::Outside => (2, "#8c959f"),
    }
}

#[derive(Default)]
struct Svg(String);

impl Svg {
    fn text(&mut self, x: usize, y: usize, anchor: &str, colour: &str, content: &str) {
        let content = text::printable(content)
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;");
        _ = writeln!(
            self.0,
            r#"<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{content}</text>"#
        );
    }

    fn rectangle(&mut self, x: Range<usize>, y: Range<usize>, colour: &str) {
        let (width, height) = (x.len(), y.len());
        _ = writeln!(
            self.0,
            r#"<rect x="{}" y="{}" width="{width}" height="{height}" fill="{colour}"/>"#,
            x.start, y.start
        );
    }

    /// One bar for each column, standing on `base`.
    fn bars(&mut self, base: usize, heights: impl Iterator<Item = usize>, colour: &str) {
        _ = write!(self.0, r#"<path fill="{colour}" d="M{LEFT} {base}"#);
        let mut last = 0;
        for (column, height) in heights.chain([0]).enumerate() {
            if std::mem::replace(&mut last, height) != height {
                _ = write!(self.0, "H{}V{}", LEFT + column, base - height);
            }
        }
        self.0.push_str("Z\"/>\n");
    }

    fn axis(&mut self, time: &Range<u64>, bottom: usize) {
        let length = (time.end - time.start).max(1);
        let steps = (0..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10u64.pow(power)));
        let step = steps.into_iter().find(|step| length / step < MOST_TICKS).unwrap_or(length);
        let units = [(1_000_000_000, "s"), (1_000_000, "ms"), (1_000, "µs")];
        let (unit, name) =
            units.into_iter().find(|unit| time.end >= 2 * unit.0).unwrap_or((1, "ns"));
        for tick in (time.start.div_ceil(step)..=time.end / step).map(|index| index * step) {
            let x = LEFT + ((tick - time.start) as f64 / length as f64 * COLUMNS as f64) as usize;
            self.rectangle(x..x + 1, TOP - 8..bottom, GRID);
            self.text(
                x,
                TOP - 13,
                "middle",
                FAINT,
                &format!("{} {name}", tick as f64 / unit as f64),
            );
        }
    }

    fn heap(&mut self, columns: &[[u64; 2]]) {
        let base = TOP + HEAP_HEIGHT;
        let peaks = [0, 1].map(|part| columns.iter().map(|sizes| sizes[part]).max().unwrap_or(0));
        let scale = HEAP_HEIGHT as f64 / peaks[0].max(peaks[1]).max(1) as f64;
        for (part, title, colour) in [(1, "heap: owned", "#cfe8d5"), (0, "heap: in use", "#3f9b5b")]
        {
            self.bars(
                base,
                columns.iter().map(|sizes| (sizes[part] as f64 * scale) as usize),
                colour,
            );
            let y = if part == 0 { base - 4 } else { TOP + 12 };
            self.text(LEFT - 10, y, "end", INK, title);
            self.text(RIGHT + 10, y, "start", FAINT, &format!("up to {}", text::size(peaks[part])));
        }
    }

    fn lane(&mut self, lane: &Lane, lanes: &Lanes, top: usize, colour: &str) {
        let base = top + BAR_HEIGHT;
        let mut title: String = lane.title.chars().take(TITLE_CHARACTERS).collect();
        if title.len() < lane.title.len() && lane.subject == Subject::Goroutines {
            title.push('…');
        } else {
            title.clone_from(&lane.title);
        }
        if lane.count > 1 {
            _ = write!(title, " ×{}", lane.count);
        }
        self.text(LEFT - 10, base - 3, "end", INK, &title);
        if lane.subject == Subject::Goroutines {
            self.rectangle(
                LEFT + lane.extent.start..LEFT + lane.extent.end,
                base - 1..base,
                "#a9c7e8",
            );
        }
        let height = |&time: &f64| match time / lanes.column_time() * BAR_HEIGHT as f64 {
            _ if time == 0.0 => 0,
            height => (height.round() as usize).clamp(LEAST_BAR, BAR_HEIGHT),
        };
        self.bars(base, lane.columns.iter().map(height), colour);
        self.text(RIGHT + 64, base - 3, "end", INK, &text::duration(lane.total));
        let share = text::percent(lane.total, lanes.time.end - lanes.time.start);
        self.text(WIDTH - 12, base - 3, "end", FAINT, &share);
    }
}
