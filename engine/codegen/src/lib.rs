//! The analyses and passes of the phizz back end.
