//! Real applications, unmodified. Each test is named `APPLICATION/PART`.
//!
//! Several applications succeed with no working GPU, by falling back to the CPU. So a check passes only if the software
//! GPU reports that the named kernels ran, and if the application's own comparison fails with execution switched off.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use clap::Parser;
use niobe_tests::{Driver, Outcome, Run};

use crate::expected::Verdict;
use crate::suite::{Options, Session, Test};
use crate::{packages, shell};

/// What `cargo xtask test` runs.
const SAMPLE: &[&str] = &[
    "ffmpeg/",
    "opencv/",
    "clblast/xaxpy",
    "clblast/xdotc",
    "pyopencl/arrays_in_structs",
    "clpeak/latency",
];

const PYTHON: &str = "/usr/bin/python3";
const PYOPENCL_TESTS: &str = "/usr/share/doc/python-pyopencl-doc/examples";
/// Without its dependencies, among which is a telemetry client.
const OPENVINO: [&str; 2] = ["openvino==2026.5.1", "numpy==2.4.6"];

/// One failure is enough then, so pytest stops at its first.
const WITHOUT_EXECUTION: &[(&str, &str)] = &[("NIOBESIM_SKIP_KERNELS", "1"), ("PYTEST_ADDOPTS", "--exitfirst")];

/// CLBlast's routines, by the family of kernels that they end in.
const CLBLAST: &[(&[&str], &str)] = &[
    (&["Xamax"], "amax"),
    (&["Xasum"], "asum"),
    (&["Xaxpy"], "axpy axpybatched"),
    (&["Xcopy"], "copy"),
    (&["Xdot"], "dot dotc dotu"),
    (&["Xhad"], "had"),
    (&["Xnrm2"], "nrm2"),
    (&["Xscal"], "scal"),
    (&["Xswap"], "swap"),
    (&["Xgemv"], "gbmv gemv hbmv hemv hpmv sbmv spmv symv tbmv tpmv trmv"),
    (&["Xger"], "ger gerc geru"),
    (&["Xher"], "her her2 hpr hpr2 spr spr2 syr syr2"),
    (&["trsv"], "trsv"),
    (
        &["Xgemm"],
        "gemm gemmbatched gemmstridedbatched hemm her2k herk symm syr2k syrk trmm trsm",
    ),
    (&["Xconvgemm"], "convgemm"),
    (&["col2im"], "col2im"),
    (&["im2col"], "im2col"),
    (&["Matrix"], "omatcopy"),
];

/// PyOpenCL's test files, each with some of its kernels.
const PYOPENCL: &[(&str, &[&str])] = &[
    ("algorithm", &["scan", "reduce_kernel"]),
    ("array", &["axpb", "fill"]),
    ("arrays_in_structs", &["array_structs"]),
    ("clmath", &["sqrt_kernel", "cos_kernel"]),
    // It looks at no value, so `clrandom/philox` does.
    ("clrandom", &[]),
    ("enqueue_copy", &[]),
    ("wrapper", &["mult", "copy_image"]),
];

/// These files use doubles without asking whether the device has them.
const NEED_DOUBLES: &[&str] = &["algorithm", "array", "clmath"];

/// NumPy's AVX-512 `arctan` is nearly an ulp off, which `clmath` would add to the GPU's error.
const EXACT_NUMPY: &str = "NPY_DISABLE_CPU_FEATURES=AVX512_SKX";

struct App {
    name: String,
    packages: &'static [&'static str],
    command: Vec<OsString>,
    /// Parts of the names of kernels that must run. With none, only the exit status counts.
    kernels: &'static [&'static str],
}

fn app(name: &str, packages: &'static [&str], command: &[&str], kernels: &'static [&str]) -> App {
    App {
        name: name.into(),
        packages,
        command: command.iter().map(OsString::from).collect(),
        kernels,
    }
}

fn script(name: &str, python: impl Into<OsString>, packages: &'static [&str], kernels: &'static [&str]) -> App {
    let application = name.split('/').next().unwrap_or(name);
    let path = shell::root().join(format!("tests/apps/check_{application}.py"));
    App {
        name: name.into(),
        packages,
        command: vec![python.into(), path.into()],
        kernels,
    }
}

fn openvino_folder() -> PathBuf {
    niobe_tests::built("openvino")
}

fn all() -> Vec<App> {
    let mut apps = vec![
        script(
            "ffmpeg/filters",
            PYTHON,
            &["ffmpeg", "python3-numpy"],
            &["transpose", "erosion", "dilation", "avgblur", "sobel", "convolution"],
        ),
        script(
            "opencv/umat_and_dnn",
            PYTHON,
            &["python3-opencv"],
            &["RGB2Gray", "medianFilter", "resize", "calculate_histogram", "max_pool"],
        ),
        script(
            "darktable/export",
            PYTHON,
            &["darktable", "python3-opencv"],
            &["exposure", "velvia", "sharpen_mix"],
        ),
        script(
            "openvino/model",
            openvino_folder().join("bin/python"),
            &["python3-venv"],
            &["convolution", "softmax"],
        ),
        script("clrandom/philox", PYTHON, packages::PYOPENCL_TESTS, &["rng_gen"]),
        app(
            "clpeak/latency",
            &["clpeak"],
            &["clpeak", "--kernel-latency"],
            &["global_bandwidth"],
        ),
        // Its work is sized for a real GPU.
        app(
            "clpeak/without_execution",
            &["clpeak"],
            &["env", "NIOBESIM_SKIP_KERNELS=1", "clpeak"],
            &[],
        ),
    ];
    for (kernels, routines) in CLBLAST {
        apps.extend(routines.split(' ').map(|routine| {
            app(
                &format!("clblast/x{routine}"),
                &["clblast-tests"],
                &[&format!("clblast_test_x{routine}"), "-q"],
                kernels,
            )
        }));
    }
    apps.extend(PYOPENCL.iter().map(|(file, kernels)| {
        let doubles = format!("NIOBE_EnableFP64Emulation={}", NEED_DOUBLES.contains(file));
        let path = format!("{PYOPENCL_TESTS}/test_{file}.py");
        let command = [
            "env",
            &doubles,
            EXACT_NUMPY,
            PYTHON,
            "-m",
            "pytest",
            "-q",
            "-pno:cacheprovider",
            &path,
        ];
        app(&format!("pyopencl/{file}"), packages::PYOPENCL_TESTS, &command, kernels)
    }));
    apps
}

pub fn run(options: &Options) -> Result<()> {
    let apps = all();
    let chosen = options.choose(&apps);
    let needs = chosen
        .iter()
        .map(|app| app.packages)
        .chain([packages::DRIVER, packages::INTEL]);
    packages::install(&needs.collect::<Vec<_>>())?;
    if chosen.iter().any(|app| app.name.starts_with("openvino")) {
        shell::run(Command::new(PYTHON).args(["-m", "venv"]).arg(openvino_folder()))?;
        shell::run(
            Command::new(openvino_folder().join("bin/pip"))
                .args(["install", "--quiet", "--no-deps"])
                .args(OPENVINO),
        )?;
    }
    let mut session = Session::new(options);
    session.run("apps", &apps)?;
    session.finish()
}

pub fn run_sample() -> Result<()> {
    run(&Options::parse_from([&["apps", "--driver", "niobe"], SAMPLE].concat()))
}

impl App {
    /// Runs the application once, and adds to its output what the software GPU saw or missed.
    fn check(&self, run: &Run, variables: &[(&str, &str)]) -> Result<(bool, Outcome)> {
        let folder = tempfile::tempdir()?;
        let report = folder.path().join("report");
        let mut command = run.command(&self.command[0]);
        command
            .args(&self.command[1..])
            .current_dir(&folder)
            .env("NIOBESIM_REPORT", &report);
        command
            .envs(variables.iter().copied())
            .env("PYTHONDONTWRITEBYTECODE", "1")
            .env("HOME", folder.path());
        let mut outcome = Outcome::of(&mut command);

        let report = fs::read_to_string(report).unwrap_or_default();
        let ran = report
            .lines()
            .filter(|line| line.ends_with(" instructions") && !line.ends_with(" 0 instructions"));
        // Only Niobe labels kernels with their names.
        let named = |kernel: &str, line: &str| *run.chosen_driver() != Driver::Niobe || line.contains(kernel);
        let missing = Vec::from_iter(
            self.kernels
                .iter()
                .filter(|kernel| !ran.clone().any(|line| named(kernel, line))),
        );
        outcome.stderr += &format!("{report}Kernels that should have run and did not: {missing:?}\n");
        Ok((outcome.status.success() && missing.is_empty(), outcome))
    }
}

impl Test for App {
    fn name(&self) -> &str {
        &self.name
    }

    fn run(&self, run: &Run) -> Result<(Verdict, Outcome)> {
        let (mut passed, mut outcome) = self.check(run, &[])?;
        // Intel's driver needs kernels even to read a buffer, so under it a comparison may see zeros on both sides.
        let compares =
            !self.kernels.is_empty() && !self.name.starts_with("clpeak") && *run.chosen_driver() == Driver::Niobe;
        if passed && compares && self.check(run, WITHOUT_EXECUTION)?.1.status.success() {
            outcome.stderr += "The application also succeeds with kernel execution off.\n";
            passed = false;
        }
        Ok((if passed { Verdict::Pass } else { Verdict::Fail }, outcome))
    }
}
