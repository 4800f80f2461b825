//! A routine with its dimensions, as the command line spells it.

use super::kind::{Form, Kind};
use offblas_core::cost::Reason;
use offblas_core::name::Name;
use offblas_core::routines::example::Example;
use std::fmt;
use std::str::FromStr;

#[derive(Clone, Debug)]
pub struct Case {
    pub name: Name,
    /// In the routine's own order.
    pub dims: Vec<usize>,
    /// A is given transposed.
    pub transposed: bool,
    /// The product is added to C.
    pub update: bool,
    /// No eigenvectors or singular vectors are wanted.
    pub values_only: bool,
}

impl Case {
    pub fn example(&self) -> Example {
        let sizes: Vec<_> = self.dims.iter().map(|&size| size as i64).collect();
        let example = Example::new(&self.name.to_string(), &sizes).expect("a case was read as one");
        let jobs = ["jobz", "jobu", "jobvt", "jobvr"].into_iter().filter(|_| self.values_only).map(|job| (job, b'N'));
        Example { options: jobs.chain(self.update.then_some(("update", b'C'))).collect(), ..example }
    }
}

impl FromStr for Case {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (routine, rest) = text.split_once(':').ok_or("a case is ROUTINE:SIZE, as in dgemm:2048")?;
        let name = Name::parse(routine).filter(|&name| Kind::of(name) != Kind::NeedsR());
        let name = name.ok_or_else(|| format!("there is no benchmark for {routine}"))?;
        let shape = Example::new(routine, &[1])?.dimensions;
        let (count, is_tall) = (shape.len(), Kind::of(name).is_lapack() && shape[0].0 == "m");
        let mut parts = rest.split(':');
        let size = |text: &str| text.parse::<i32>().ok().filter(|&size| size > 0).map(|size| size as usize);
        let dims = parts.next().unwrap_or("").split('x').map(size).collect::<Option<Vec<_>>>();
        let dims = match dims.ok_or("sizes are positive 32-bit numbers")? {
            one if one.len() == 1 => one.repeat(count),
            dims if dims.len() != count => return Err(format!("{name} takes one size or {count}")),
            dims if is_tall && dims[0] < dims[1] => {
                return Err(format!("{name} is timed only with m >= n"));
            }
            dims => dims,
        };
        let mut case = Self { name, dims, transposed: false, update: false, values_only: false };
        if matches!(case.example().work(), Err(Reason::Invalid)) {
            return Err(format!("{} is not a valid call", case.example()));
        }
        for flag in parts {
            match (flag, Kind::of(name)) {
                ("transposed", Kind::Product(Form::General | Form::RankK | Form::Rank2K)) => case.transposed = true,
                ("update", Kind::Product(Form::General | Form::RankK | Form::Rank2K | Form::Symmetric)) => {
                    case.update = true
                }
                ("values", Kind::Spectrum(_)) => case.values_only = true,
                _ => return Err(format!("{name} cannot be timed as {flag:?}")),
            }
        }
        Ok(case)
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let square = self.dims.iter().all(|&size| size == self.dims[0]);
        let shown = if square { &self.dims[..1] } else { &self.dims };
        write!(f, "{}:{}", self.name, shown.iter().map(usize::to_string).collect::<Vec<_>>().join("x"))?;
        let flags = [(self.transposed, ":transposed"), (self.update, ":update"), (self.values_only, ":values")];
        flags.into_iter().filter(|&(on, _)| on).try_for_each(|(_, flag)| f.write_str(flag))
    }
}
