//! Ordinary Rust: hash maps, threads, unwinding, formatting, floats and 128-bit integers.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::{cell::Cell, panic, thread};

const TEXT: &str = "the quick brown fox jumps over the lazy dog and the dog sleeps on";

thread_local!(static DROPS: Cell<u32> = const { Cell::new(0) });

struct Guard;

impl Drop for Guard {
    fn drop(&mut self) {
        DROPS.set(DROPS.get() + 1);
    }
}

enum Shape {
    Circle(f64),
    Rectangle(f32, f32),
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Circle(radius) => write!(f, "circle {:.3}", radius.powi(2) * 3.25),
            Self::Rectangle(width, height) => write!(f, "rectangle {:>8.2}", width * height),
        }
    }
}

fn words() {
    let mut counts: HashMap<String, usize> = HashMap::new();
    for word in black_box(TEXT).split_whitespace() {
        *counts.entry(word.to_uppercase()).or_default() += 1;
    }
    counts.retain(|word, _| word.len() > 2);
    let sorted: BTreeMap<_, _> = counts.into_iter().collect();
    let mut by_count: Vec<_> = sorted.iter().collect();
    by_count.sort_by(|a, b| b.1.cmp(a.1));
    println!("{by_count:?}");
}

fn threads() {
    let total = Arc::new(AtomicU64::new(0));
    let log = Arc::new(Mutex::new(Vec::new()));
    let (sender, receiver) = mpsc::channel();
    let spawn = |id: u64| {
        let (total, log, sender) = (total.clone(), log.clone(), sender.clone());
        thread::spawn(move || {
            total.fetch_add((0..1000).map(|n| black_box(n) * id).sum(), Ordering::SeqCst);
            log.lock().unwrap().push(id);
            sender.send(id.rotate_left(7)).unwrap();
        })
    };
    let workers: Vec<_> = (1..=4).map(spawn).collect();
    workers.into_iter().for_each(|worker| worker.join().unwrap());
    let received: u64 = receiver.try_iter().sum();
    println!("{} {} {received}", total.load(Ordering::Acquire), log.lock().unwrap().len());
}

fn unwinding() {
    panic::set_hook(Box::new(|_| {}));
    for index in [1, 5] {
        let result = panic::catch_unwind(|| {
            let _guard = Guard;
            black_box(vec![10, 20, 30])[index]
        });
        println!("{:?} after {} drops", result.ok(), DROPS.get());
    }
}

fn numbers() {
    let shapes = black_box([Shape::Circle(1.5), Shape::Rectangle(2.0, 3.5)]);
    shapes.iter().for_each(|shape| println!("{shape}"));
    let x = black_box(-1234.567_f64);
    println!("{} {} {} {}", x as i8, x.abs() as u32, x.max(0.5).sqrt(), x.round().mul_add(2.0, x));
    let factorial = (1..=black_box(30_u128)).product::<u128>();
    println!("{factorial} {:?} {:x}", factorial.checked_mul(factorial), factorial / 0xffff_fffb);
    println!("{} {}", factorial.leading_zeros(), (factorial as i128).saturating_mul(-999_999_999));
}

fn main() {
    words();
    threads();
    unwinding();
    numbers();
}
