//! What a pass can show of its work besides its output.

use phizz_ir::Function;
use phizz_oracle::verifier::Claims;

/// Something for a page to show beside a pass.
#[derive(Clone, Debug)]
pub enum Exhibit {
    /// A graph.
    Drawing {
        /// What it is called.
        name: String,
        /// The graph in Graphviz's language.
        dot: String,
    },
    /// Code, with the live intervals that the pass has for it.
    Intervals(Box<(Function, Claims)>),
}
