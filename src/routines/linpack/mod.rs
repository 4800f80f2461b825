//! R's `dqrdc2` and `dqrls`, which stand behind `qr()`, `lm()` and `glm()`. They are answered with a blocked QR.

mod qrdc2;
mod qrls;

pub use qrdc2::Qrdc2;
pub use qrls::Qrls;
