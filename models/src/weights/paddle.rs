//! Paddle's `.pdparams`: a pickled dictionary of NumPy arrays. A call is kept as a record of what it would have been.

use std::collections::{BTreeMap, HashMap};
use std::io::BufRead;

use safetensors::Dtype;

use super::pickle::{Instruction, number};

/// Far more than the few dozen that each tensor takes.
const MAX_OBJECTS: usize = 1 << 22;

/// A tensor as it lies in the file.
pub struct Array {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

/// Objects name each other by their places in one list, so that no nesting can be deep.
enum Object {
    Plain(u64),
    /// A text, bytes, or the name of a function.
    Bytes(Instruction),
    /// A tuple, a list, or a dictionary's keys and values in turn.
    Items(Vec<usize>),
    Call {
        arguments: usize,
        state: Option<usize>,
    },
}

#[derive(Default)]
struct Machine {
    objects: Vec<Object>,
    stack: Vec<usize>,
    marks: Vec<usize>,
    memo: HashMap<u64, usize>,
}

impl Machine {
    fn take(&mut self, count: Option<usize>) -> Option<Vec<usize>> {
        let start = count.map_or_else(|| self.marks.pop(), |count| self.stack.len().checked_sub(count))?;
        (start <= self.stack.len()).then(|| self.stack.split_off(start))
    }

    fn top(&mut self) -> Option<&mut Object> {
        self.objects.get_mut(*self.stack.last()?)
    }

    fn step(&mut self, instruction: Instruction) -> Option<()> {
        let (opcode, value) =
            (instruction.opcode(), number(&instruction.argument()[..instruction.argument().len().min(8)]));
        let object = match opcode {
            0x80 | 0x95 => return Some(()),
            b'(' => return Some(()).inspect(|()| self.marks.push(self.stack.len())),
            b'q' | b'r' | 0x94 => {
                return self
                    .memo
                    .insert(if opcode == 0x94 { self.memo.len() as u64 } else { value }, *self.stack.last()?)
                    .map_or(Some(()), |_| Some(()));
            }
            b'h' | b'j' => return self.memo.get(&value).map(|object| self.stack.push(*object)),
            b's' | b'u' | b'a' | b'e' => {
                let more = self
                    .take([(b's', 2), (b'a', 1)].into_iter().find(|(own, _)| *own == opcode).map(|(_, count)| count))?;
                // An ordered dictionary is a call, whose arguments are of no use.
                match self.top()? {
                    Object::Items(items) => items.extend(more),
                    other => *other = Object::Items(more),
                }
                return Some(());
            }
            Instruction::BUILD => {
                let given = self.stack.pop()?;
                if let Object::Call { state, .. } = self.top()? {
                    *state = Some(given);
                }
                return Some(());
            }
            b'K' | b'M' | b'J' | 0x8a | b'G' | b'N' | 0x89 => Object::Plain(value),
            0x88 => Object::Plain(1),
            b'U' | b'C' | 0x8c | b'T' | b'X' | b'B' | 0x8d | 0x8e | b'c' => Object::Bytes(instruction),
            b'}' | b']' | b')' => Object::Items(Vec::new()),
            0x85..=0x87 => Object::Items(self.take(Some(usize::from(opcode - 0x84)))?),
            0x93 => Object::Items(self.take(Some(2))?),
            b't' => Object::Items(self.take(None)?),
            b'R' => Object::Call { arguments: self.take(Some(2))?[1], state: None },
            _ => return None,
        };
        self.stack.push(self.objects.len());
        self.objects.push(object);
        Some(())
    }

    fn items(&self, object: usize) -> Option<&[usize]> {
        if let Object::Items(items) = &self.objects[object] { Some(items) } else { None }
    }

    fn bytes(&self, object: usize) -> Option<&[u8]> {
        if let Object::Bytes(instruction) = &self.objects[object] { Some(instruction.argument()) } else { None }
    }

    fn plain(&self, object: usize) -> Option<usize> {
        if let Object::Plain(value) = self.objects[object] { value.try_into().ok() } else { None }
    }

    /// The first argument of a call, and the state that its result was given.
    fn call(&self, object: usize) -> Option<(usize, Option<&[usize]>)> {
        let Object::Call { arguments, state } = self.objects[object] else { return None };
        Some((*self.items(arguments)?.first()?, state.and_then(|state| self.items(state))))
    }

    /// An array of floats in C's order, with the bytes that its shape needs.
    fn array(&self, object: usize) -> Option<Array> {
        let [_, shape, dtype, is_fortran, data] = *self.call(object)?.1? else { return None };
        let (kind, about) = self.call(dtype)?;
        // Paddle keeps bf16 as unsigned integers.
        let (_, dtype) = [(b"f4", Dtype::F32), (b"f2", Dtype::F16), (b"u2", Dtype::BF16)]
            .into_iter()
            .find(|(name, _)| self.bytes(kind) == Some(&name[..]))?;
        let shape: Vec<usize> = self.items(shape)?.iter().map(|side| self.plain(*side)).collect::<Option<_>>()?;
        let bytes = match self.bytes(data) {
            Some(bytes) => bytes.to_vec(),
            // Protocol 2 has a character for each byte.
            None => str::from_utf8(self.bytes(self.call(data)?.0)?).ok()?.chars().map(|byte| byte as u8).collect(),
        };
        let size = shape.iter().try_fold(dtype.bitsize() / 8, |size, side| size.checked_mul(*side));
        let is_plain = self.bytes(*about?.get(1)?) != Some(b">") && self.plain(is_fortran) == Some(0);
        (is_plain && size == Some(bytes.len())).then_some(Array { dtype, shape, bytes })
    }
}

/// The arrays of floats in a file of this `length`, by name.
pub fn read(mut source: impl BufRead, length: u64) -> Result<BTreeMap<String, Array>, String> {
    let mut machine = Machine::default();
    loop {
        let instruction = Instruction::read(&mut source).map_err(|cause| cause.to_string())?;
        match instruction.opcode() {
            Instruction::STOP => break,
            _ if machine.objects.len() + machine.stack.len() + machine.marks.len() > MAX_OBJECTS => {
                return Err(format!("it has over {MAX_OBJECTS} objects"));
            }
            opcode => machine
                .step(instruction)
                .ok_or(format!("its pickle has the instruction {opcode:#04x} where a dictionary of arrays has none"))?,
        }
    }
    let (mut arrays, mut total) = (BTreeMap::new(), 0);
    for [name, value] in machine.stack.last().and_then(|root| machine.items(*root)).unwrap_or_default().as_chunks().0 {
        let Some((name, array)) = machine.bytes(*name).zip(machine.array(*value)) else { continue };
        total += (name.len() + array.bytes.len()) as u64;
        if total > 2 * length {
            return Err("it names the same arrays over and over".into());
        }
        arrays.insert(String::from_utf8_lossy(name).into_owned(), array);
    }
    if arrays.is_empty() { Err("it holds no dictionary of arrays".into()) } else { Ok(arrays) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const FILE: &[u8] = include_bytes!("../../tests/goldens/tiny.pdparams");

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_damaged_file_is_refused_or_gives_whole_arrays(changes in prop::collection::vec((0..FILE.len(), any::<u8>()), 1..4)) {
            let mut bytes = FILE.to_vec();
            changes.into_iter().for_each(|(place, byte)| bytes[place] = byte);
            let arrays = read(&bytes[..], bytes.len() as u64).unwrap_or_default();
            prop_assert!(arrays.values().all(|array| array.shape.iter().product::<usize>() * array.dtype.bitsize() == 8 * array.bytes.len()));
        }
    }
}
