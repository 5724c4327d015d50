//! One file of perf-dump: a group for each region, with an array of processes by steps for each counter.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use hdf5_reader::group::Group;
use hdf5_reader::{ByteOrder, Dataset, Datatype, FileStorage, Hdf5File, OpenOptions};

use super::series::{LARGEST_VALUE, MOST_VALUES};
use crate::error::{Error, Result};
use crate::model::{Place, ProblemKind, Problems};
use crate::read::input::Input;

pub(super) const UNREADABLE_ARRAY: &ProblemKind =
    &ProblemKind { name: "unreadable-array", action: "left it out" };
const DROPPED: &ProblemKind =
    &ProblemKind { name: "dropped-values", action: "left them out, as DASHING does" };

/// Deflate packs no more values of 64 bits into a byte.
const VALUES_PER_BYTE: u64 = 129;
/// What an array or a group counts as, so that many links to one cannot take long.
const VALUES_PER_MEMBER: u64 = 32 * VALUES_PER_BYTE;
const LARGEST_ARRAY: usize = MOST_VALUES * size_of::<f64>();

pub(super) struct Array {
    pub region: String,
    pub counter: String,
    /// Over the steps, for each process.
    pub sums: Vec<f64>,
    pub steps: usize,
}

pub(super) struct Dump {
    pub arrays: Vec<Array>,
    pub problems: Problems,
    place: Place,
    /// How many more values a file of this size can hold.
    room: u64,
}

impl Dump {
    pub fn read(path: &Path) -> Result<Self> {
        let refusal = |cause: &dyn Display| Error::input(path.display(), cause);
        let mut problems = Problems::default();
        let file = Input::open(path)?.into_file(&mut problems)?;
        let room = file.metadata().map_err(|error| refusal(&error))?.len().saturating_mul(VALUES_PER_BYTE);
        let largest = room.saturating_mul(size_of::<f64>() as u64).min(LARGEST_ARRAY as u64) as usize;
        let options = OpenOptions::default().with_max_read_bytes(largest).with_max_chunk_bytes(largest);
        let (regions, loose) = FileStorage::from_file(file)
            .and_then(|storage| Hdf5File::from_storage_with_options(Arc::new(storage), options))
            .and_then(|file| file.root_group()?.members())
            .map_err(|error| refusal(&error))?;
        let mut dump =
            Self { arrays: Vec::new(), problems: problems.in_file(path), place: Place::file(path), room };
        for array in &loose {
            dump.note(UNREADABLE_ARRAY, format_args!("{} lies in no region's group", array.name()));
        }
        regions.iter().try_for_each(|region| dump.read_region(region)).map_err(|cause| refusal(&cause))?;
        Ok(dump)
    }

    fn note(&mut self, kind: &ProblemKind, cause: impl Display) {
        self.problems.note(kind, self.place.clone(), || cause.to_string());
    }

    fn take_room(&mut self, values: u64) -> Result<(), &'static str> {
        self.room = self.room.checked_sub(values).ok_or("it claims more values than the file can hold")?;
        Ok(())
    }

    fn read_region(&mut self, group: &Group) -> Result<(), &'static str> {
        let region = group.name();
        let (inner, datasets) = group.members().unwrap_or_else(|error| {
            self.note(UNREADABLE_ARRAY, format_args!("the region {region}: {error}"));
            Default::default()
        });
        self.take_room((1 + inner.len() + datasets.len()) as u64 * VALUES_PER_MEMBER)?;
        for other in &inner {
            self.note(UNREADABLE_ARRAY, format_args!("{} of {region} is a group", other.name()));
        }
        for dataset in &datasets {
            match self.read_array(region, dataset) {
                Ok(array) => self.arrays.push(array),
                Err(cause) => {
                    self.note(UNREADABLE_ARRAY, format_args!("{} of {region}: {cause}", dataset.name()))
                }
            }
        }
        Ok(())
    }

    /// perf-dump adds room for a step before it is measured, so the last one is empty.
    /// Of a dimension between processes and steps, only the first index counts.
    fn read_array(&mut self, region: &str, dataset: &Dataset) -> Result<Array, String> {
        let (&[(1..), (2..)] | &[(1..), (1..), (2..)]) = dataset.shape() else {
            return Err(format!(
                "its shape {:?} is not one of processes by two or more steps",
                dataset.shape()
            ));
        };
        let count = dataset.num_elements().ok().filter(|&count| count <= MOST_VALUES as u64);
        let count = count.ok_or("it has more than 20 million values, which is the limit")?;
        self.take_room(count)?;
        let number = Number::of(dataset.dtype()).ok_or("its type is no integer or float of up to 64 bits")?;
        let bytes = dataset.read_raw_bytes().map_err(|error| error.to_string())?;
        let per_process = (count / dataset.shape()[0]) as usize;
        let steps = dataset.shape()[dataset.ndim() - 1] as usize - 1;
        let (mut sums, mut has_dropped) = (Vec::new(), false);
        for row in bytes.chunks(per_process * number.size) {
            let mut values = row.chunks(number.size).map(|bytes| number.value(bytes));
            sums.push(values.by_ref().take(steps).sum::<f64>());
            has_dropped |= values.any(|value| value != 0.0);
        }
        if !sums.iter().all(|sum| sum.abs() < LARGEST_VALUE) {
            return Err("it has a value that is no finite number".into());
        }
        let counter = dataset.name();
        if has_dropped {
            let place = "in its last step, or past the first index of its second dimension";
            self.note(DROPPED, format_args!("{counter} of {region} has values {place}"));
        }
        Ok(Array { region: region.into(), counter: counter.into(), sums, steps })
    }
}

/// How an array stores its values.
struct Number {
    size: usize,
    order: ByteOrder,
    form: Form,
}

enum Form {
    Unsigned,
    Signed,
    Single,
    Double,
}

impl Number {
    fn of(datatype: &Datatype) -> Option<Self> {
        let (size, order, form) = match *datatype {
            Datatype::FixedPoint { size: size @ 1..=8, signed, byte_order } => {
                (size, byte_order, if signed { Form::Signed } else { Form::Unsigned })
            }
            Datatype::FloatingPoint { size: 4, byte_order } => (4, byte_order, Form::Single),
            Datatype::FloatingPoint { size: 8, byte_order } => (8, byte_order, Form::Double),
            _ => return None,
        };
        Some(Self { size: size.into(), order, form })
    }

    fn value(&self, bytes: &[u8]) -> f64 {
        let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        let bits = match self.order {
            ByteOrder::BigEndian => bytes.iter().fold(0, append),
            ByteOrder::LittleEndian => bytes.iter().rfold(0, append),
        };
        let unused = 64 - 8 * self.size;
        match self.form {
            Form::Unsigned => bits as f64,
            Form::Signed => ((bits << unused).cast_signed() >> unused) as f64,
            Form::Single => f32::from_bits(bits as u32).into(),
            Form::Double => f64::from_bits(bits),
        }
    }
}
