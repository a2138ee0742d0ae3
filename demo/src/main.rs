//! Renders a picture on the first OpenCL device, checks it against the CPU and writes it as a PNG.
//!
//! It knows nothing of Niobe: it reaches whichever driver the ICD loader offers.

mod gpu;
mod picture;

use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

fn main() -> Result<()> {
    let path = PathBuf::from(std::env::args_os().nth(1).context("usage: niobe-demo PICTURE.png")?);
    let pixels = gpu::render()?;
    write_png(&path, &pixels).with_context(|| format!("cannot write {}", path.display()))?;
    let wrong = pixels
        .chunks(3)
        .zip(picture::render().chunks(3))
        .filter(|(gpu, cpu)| gpu != cpu)
        .count();
    ensure!(wrong == 0, "{wrong} pixels of {} differ from the CPU's", path.display());
    println!(
        "All {} pixels match the CPU's. The picture is in {}.",
        pixels.len() / 3,
        path.display()
    );
    Ok(())
}

fn write_png(path: &Path, pixels: &[u8]) -> Result<()> {
    let mut encoder = png::Encoder::new(BufWriter::new(File::create(path)?), picture::WIDTH, picture::HEIGHT);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels)?;
    Ok(writer.finish()?)
}
