//! The dynamic loader: the objects that it has mapped, their symbols, and its locks.
#![allow(unsafe_code)]

pub mod elf;
mod fork;
pub mod library;
mod locks;
pub mod objects;

pub use elf::{Definition, Image, Import, load_count};
pub use library::{Library, came_late, for_each_relocated};
pub use locks::is_inside_loader;
