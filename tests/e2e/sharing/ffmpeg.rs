//! A media server's tone mapping: frames go from VA-API to OpenCL and back without a copy.

use niobe_tests::prelude::*;

const DEVICES: &str = "-init_hw_device vaapi=va:/dev/dri/renderD128 -init_hw_device opencl=ocl@va";
const SOURCE: &str = "format=p010,setparams=color_primaries=bt2020:color_trc=smpte2084:colorspace=bt2020nc";
const TONE_MAP: &str = "tonemap_opencl=t=bt709:m=bt709:p=bt709:tonemap=hable:format=nv12";
const FRAMES: usize = 3;

/// The checksums of the frames that `filters` make on the device `first`, and the kernels that ran.
fn transcode(run: Run, first: &str, filters: &str) -> (Vec<String>, Vec<String>) {
    let report = tempfile::NamedTempFile::new().unwrap();
    let arguments = format!(
        "-nostdin -v error {DEVICES} -filter_hw_device {first} -f lavfi -i testsrc2=s=200x120 -frames:v {FRAMES} \
         -vf {SOURCE},hwupload,{filters},hwdownload,format=nv12 -f framemd5 -"
    );
    let run = run
        .env("LIBVA_DRIVER_NAME", "iHD")
        .sim("REPORT", report.path().display());
    let output = run
        .program("ffmpeg", &Vec::from_iter(arguments.split_whitespace()))
        .passed()
        .stdout;
    let report = std::fs::read_to_string(report.path()).unwrap();
    let kernels = report
        .lines()
        .filter_map(|line| Some(line.split_once(" launches")?.0.to_owned()));
    (
        output
            .lines()
            .filter(|line| !line.starts_with('#'))
            .map(String::from)
            .collect(),
        kernels.collect(),
    )
}

fn mapped() -> String {
    format!("hwmap=derive_device=opencl,{TONE_MAP},hwmap=derive_device=vaapi:reverse=1,format=vaapi")
}

#[test]
fn mapped_frames_give_the_bytes_of_uploaded_ones_under_both_drivers() {
    let mapped = mapped();
    for gpu in ["kbl", "tgl"] {
        let (expected, _) = transcode(Run::new().gpu(gpu).driver(Driver::Intel), "ocl", TONE_MAP);
        assert_eq!(expected.len(), FRAMES);
        assert_eq!(
            transcode(Run::new().gpu(gpu).driver(Driver::Intel), "va", &mapped).0,
            expected
        );
        assert_eq!(transcode(Run::new().gpu(gpu), "ocl", TONE_MAP).0, expected);

        let (frames, kernels) = transcode(Run::new().gpu(gpu), "va", &mapped);
        assert_eq!(frames, expected);
        assert!(
            kernels.len() == 1 && kernels[0].contains("tonemap"),
            "only the filter's kernel runs: {kernels:?}"
        );
    }
}

#[test]
fn so_do_frames_in_meteor_lakes_tiles() {
    let frames = |device, filters: &str| transcode(Run::new().gpu("mtl"), device, filters).0;
    let uploaded = frames("ocl", TONE_MAP);
    assert_eq!(uploaded.len(), FRAMES);
    assert_eq!(frames("va", &mapped()), uploaded);
}
