//! Lays out a graph, and draws it with classes in place of colours, so that it follows the theme.

use super::escaped;
use crate::check::panics;
use layout::core::color::Color;
use layout::core::format::{ClipHandle, RenderBackend};
use layout::core::geometry::Point;
use layout::core::style::StyleAttr;
use layout::gv::{DotParser, GraphBuilder};

/// A graph of more lines than this takes too long to lay out, and is too big to read.
const MOST_LINES: usize = 400;
const MARGIN: f64 = 12.0;
const UPWARD_SHIFT: f64 = 14.0;
/// The layout leaves more room than a page has.
const SCALE: f64 = 0.75;

/// The picture, or else the graph as text.
pub(super) fn of_dot(dot: &str) -> String {
    let draw = || {
        let mut builder = GraphBuilder::new();
        builder.visit_graph(&DotParser::new(dot).process().ok()?);
        let mut canvas = Canvas::default();
        builder.get().do_it(false, false, false, &mut canvas);
        Some(canvas.finish())
    };
    let picture =
        (dot.lines().count() <= MOST_LINES).then(|| panics::catch(draw).ok()).flatten().flatten();
    picture.unwrap_or_else(|| {
        format!("<p class=\"legend\">This graph is not drawn. Graphviz can draw it:</p>\n<pre>{}</pre>\n", escaped(dot))
    })
}

#[derive(Default)]
struct Canvas {
    shapes: String,
    width: f64,
    height: f64,
}

impl Canvas {
    fn reach(&mut self, point: Point) {
        (self.width, self.height) =
            (self.width.max(point.x + MARGIN), self.height.max(point.y + MARGIN));
    }

    fn finish(self) -> String {
        let Self { shapes, width, height } = self;
        let size = format!("width=\"{:.0}\" height=\"{:.0}\"", width * SCALE, height * SCALE);
        format!(
            "<svg class=\"graph\" {size} viewBox=\"0 0 {width:.0} {height:.0}\">\n{shapes}</svg>\n"
        )
    }

    /// An arrowhead at `tip`, on a curve that comes from `control`.
    fn head(&mut self, (control, tip): (Point, Point), class: &str) {
        let angle = (tip.y - control.y).atan2(tip.x - control.x).to_degrees();
        let place = format!("translate({:.0} {:.0}) rotate({angle:.0})", tip.x, tip.y);
        put!(
            &mut self.shapes,
            "<path class=\"head {class}\" d=\"M0 0L-11 -5V5Z\" transform=\"{place}\"/>\n"
        );
    }
}

fn class_of(look: &StyleAttr) -> &'static str {
    let is_it = |name: &&str| Color::fast(name).to_web_color() == look.line_color.to_web_color();
    ["red", "green", "blue"].into_iter().find(is_it).unwrap_or("plain")
}

impl RenderBackend for Canvas {
    fn draw_rect(
        &mut self,
        at: Point,
        size: Point,
        look: &StyleAttr,
        _: Option<String>,
        _: Option<ClipHandle>,
    ) {
        self.reach(at.add(size));
        let frame = format!(
            "x=\"{:.0}\" y=\"{:.0}\" width=\"{:.0}\" height=\"{:.0}\"",
            at.x, at.y, size.x, size.y
        );
        put!(&mut self.shapes, "<rect class=\"{}\" {frame} rx=\"5\"/>\n", class_of(look));
    }

    fn draw_circle(&mut self, centre: Point, size: Point, look: &StyleAttr, _: Option<String>) {
        self.draw_rect(centre.sub(size.scale(0.5)), size, look, None, None);
    }

    fn draw_line(&mut self, start: Point, stop: Point, look: &StyleAttr, _: Option<String>) {
        self.draw_arrow(&[(start, start), (stop, stop)], false, (false, false), look, None, "");
    }

    fn draw_text(&mut self, centre: Point, text: &str, _: &StyleAttr) {
        if !text.is_empty() {
            put!(
                &mut self.shapes,
                "<text x=\"{:.0}\" y=\"{:.0}\">{}</text>\n",
                centre.x,
                centre.y,
                escaped(text)
            );
        }
    }

    /// `path` holds the start and its control point, and then a control point and an end for each curve.
    fn draw_arrow(
        &mut self,
        path: &[(Point, Point)],
        dashed: bool,
        heads: (bool, bool),
        look: &StyleAttr,
        _: Option<String>,
        _: &str,
    ) {
        // An edge that runs upwards would hide the one that comes down between the same nodes.
        let aside = Point::new(if heads.0 { UPWARD_SHIFT } else { 0.0 }, 0.0);
        let path: Vec<_> = path.iter().map(|(a, b)| (a.add(aside), b.add(aside))).collect();
        let [(start, control), curves @ ..] = &path[..] else { return };
        let class = class_of(look);
        let mut data = format!("M{:.0} {:.0}C{:.0} {:.0} ", start.x, start.y, control.x, control.y);
        for (index, &(control, end)) in curves.iter().enumerate() {
            let command = if index == 0 { "" } else { "S" };
            put!(&mut data, "{command}{:.0} {:.0} {:.0} {:.0}", control.x, control.y, end.x, end.y);
            [control, end].into_iter().for_each(|point| self.reach(point));
        }
        put!(
            &mut self.shapes,
            "<path class=\"edge {class}{}\" d=\"{data}\"/>\n",
            if dashed { " dashed" } else { "" }
        );
        if heads.0 {
            self.head((*control, *start), class);
        }
        if let Some(&last) = curves.last().filter(|_| heads.1) {
            self.head(last, class);
        }
    }

    fn create_clip(&mut self, _: Point, _: Point, _: usize) -> ClipHandle {
        0
    }
}
