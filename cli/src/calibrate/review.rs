//! Further timings of the ladders' steps on the CPU. One that comes out too long would send calls to a slower GPU.

use super::climber::CLEAR_WIN;
use super::ladders::Step;
use crate::bench::case::Case;

/// A CPU library's seconds for a case.
type Timer<'a> = &'a mut dyn FnMut(&Case) -> anyhow::Result<f64>;

/// Gives the system's library a second timing where the GPU won.
pub fn retime_cpu<'a>(steps: impl Iterator<Item = &'a mut Step>, time: Timer) -> anyhow::Result<()> {
    for step in steps.filter(|step| step.cpu > step.gpu) {
        step.cpu = step.cpu.min(time(&step.case)?);
    }
    Ok(())
}

/// Where the GPU is far behind, the system's library stands for the wheel's.
pub fn time_wheel<'a>(steps: impl Iterator<Item = &'a mut Step>, time: Timer) -> anyhow::Result<()> {
    for step in steps {
        step.wheel = Some(if step.cpu > step.gpu / 2.0 { time(&step.case)? } else { step.cpu });
    }
    Ok(())
}

/// Gives the wheel a second timing where it lost to the GPU, unless the system's library bears that out.
pub fn retime_wheel<'a>(steps: impl Iterator<Item = &'a mut Step>, time: Timer) -> anyhow::Result<()> {
    for step in steps.filter(|step| step.cpu <= CLEAR_WIN * step.gpu) {
        if let Some(first) = step.wheel.filter(|&first| first > step.gpu.max(step.cpu)) {
            step.wheel = Some(first.min(time(&step.case)?));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(cpu: f64, wheel: Option<f64>) -> Step {
        Step { case: "dpocon:512".parse().unwrap(), cpu, gpu: 1.0, wheel }
    }

    #[test]
    fn the_cpu_keeps_its_lesser_time_where_the_gpu_won() {
        let mut steps = [0.9, 1.1, 2.0].map(|cpu| step(cpu, None));
        retime_cpu(steps.iter_mut(), &mut |_| Ok(1.5)).unwrap();
        assert_eq!(steps.map(|step| step.cpu), [0.9, 1.1, 1.5]);
    }

    #[test]
    fn a_wheel_is_timed_only_where_the_gpu_could_win() {
        let mut steps = [0.4, 0.6].map(|cpu| step(cpu, None));
        time_wheel(steps.iter_mut(), &mut |_| Ok(0.7)).unwrap();
        assert_eq!(steps.map(|step| step.wheel), [Some(0.4), Some(0.7)]);
    }

    #[test]
    fn one_slow_timing_of_a_wheel_does_not_hand_a_call_to_the_gpu() {
        for (second, kept) in [(0.6, 0.6), (3.0, 2.0)] {
            let mut steps = [step(0.6, Some(2.0))];
            retime_wheel(steps.iter_mut(), &mut |_| Ok(second)).unwrap();
            assert_eq!(steps[0].wheel, Some(kept));
        }
    }

    #[test]
    fn no_time_is_spent_on_a_wheel_that_is_not_in_doubt() {
        let mut steps = [step(0.6, Some(0.9)), step(2.0, Some(1.8)), step(3.0, Some(4.0)), step(0.6, None)];
        assert!(retime_wheel(steps.iter_mut(), &mut |_| anyhow::bail!("timed")).is_ok());
    }
}
