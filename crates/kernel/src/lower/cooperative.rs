//! Cooperative matrices, in terms of ordinary accesses, shuffles and arithmetic.
//!
//! A matrix is spread over its subgroup. Its elements are numbered row by row, and each invocation
//! holds every `subgroup_size`th of them, so to all other instructions it is a short array.
//!
//! The APIs do not say which invocation holds or accesses an element. Here the last lane has the
//! first, so that a shader which reads back "its own" element with no barrier is seen to race.

use rustc_hash::FxHashMap;
use spirv::{CooperativeMatrixLayout, CooperativeMatrixOperands as Flags, Op as S};
use warpscope_shader::Scalar;
use warpscope_shader::spirv::{CooperativeMatrix, Id, Type};

use super::pointer::Pointer;
use super::{Lowering, Result, Spirv, invalid, mismatch, unsupported};
use crate::{Index, Op, SubgroupOp, Value};

/// An element that each invocation wants from a matrix.
struct Wanted {
    /// Its number, by the invocation's slot.
    numbers: Vec<u32>,
    /// The same, as the kernel computes it: the sum of these two.
    base: Value,
    offset: u32,
}

/// One factor of a product, and the elements that have been fetched from it.
struct Factor {
    held: Vec<Value>,
    fetched: FxHashMap<Vec<u32>, Value>,
}

impl Lowering<'_> {
    pub(super) fn cooperative_operation(&mut self, i: &Spirv) -> Result<Option<Vec<Value>>> {
        Ok(Some(match i.op {
            S::CooperativeMatrixLoadKHR => self.load_matrix(i)?,
            S::CooperativeMatrixMulAddKHR => self.multiply_add(i)?,
            S::CooperativeMatrixLengthKHR => {
                let length = self.matrix_type(i.operand(2)?)?.length;
                self.function.sees_subgroups = true;
                vec![self.word(length)]
            }
            _ => return Ok(None),
        }))
    }

    /// A cooperative matrix is made from one scalar, which every element takes.
    pub(super) fn spread(&self, ty: Id, mut scalars: Vec<Value>) -> Vec<Value> {
        if let (Ok(Type::CooperativeMatrix(matrix)), &[only]) = (self.module.ty(ty), &scalars[..]) {
            scalars.resize(matrix.length as usize, only);
        }
        scalars
    }

    fn matrix_type(&self, ty: Id) -> Result<CooperativeMatrix> {
        match self.module.ty(ty)? {
            Type::CooperativeMatrix(matrix) => self.scalar_count(ty).map(|_| *matrix),
            Type::Unsupported(name) => Err(unsupported(name)),
            _ => Err(mismatch()),
        }
    }

    /// The invocation's place among the holders of a matrix.
    fn slot(&mut self) -> Value {
        let lane = self.lane();
        self.op_with(Op::Xor, lane, (self.subgroup_size - 1).into())
    }

    /// The row and column of the element that the invocation holds at an index. Where a matrix does
    /// not fill the last index, the spare slots repeat its first elements.
    fn position(&mut self, matrix: CooperativeMatrix, index: u32) -> [Value; 2] {
        let slot = self.slot();
        let mut number = self.op_with(Op::Add, slot, (index * self.subgroup_size).into());
        if (index + 1) * self.subgroup_size > matrix.elements() {
            number = self.op_with(Op::URem, number, matrix.elements().into());
        }
        [Op::UDiv, Op::URem].map(|op| self.op_with(op, number, matrix.columns.into()))
    }

    /// A pointer to each element that the invocation holds. `operands` are the layout and stride.
    fn element_pointers(
        &mut self,
        matrix: CooperativeMatrix,
        first: Id,
        operands: &[Id],
    ) -> Result<Vec<Pointer>> {
        let &[layout, stride, ..] = operands else {
            return Err(invalid("a cooperative matrix is loaded or stored with no stride"));
        };
        let is_row_major = match CooperativeMatrixLayout::from_u32(self.literal(layout)?) {
            Some(CooperativeMatrixLayout::RowMajorKHR) => true,
            Some(CooperativeMatrixLayout::ColumnMajorKHR) => false,
            _ => return Err(unsupported("a blocked layout of a cooperative matrix")),
        };
        let (first, stride) = (self.pointer(first)?, self.integer(stride, false)?);
        let stride = self.low_word(stride);
        // The array's own type may differ from the matrix's, and the stride counts its items.
        self.scalar_of(first.pointee)?;
        let (item_bytes, bytes) =
            (self.module.extent(first.pointee)?.bytes as u32, matrix.scalar.bytes());
        if !item_bytes.is_multiple_of(bytes) {
            return Err(unsupported("a cooperative matrix in an array of a narrower type"));
        }
        let per_item = item_bytes / bytes;
        let item_stride = first.indices.last().map_or(item_bytes, |(index, _)| index.stride);
        let element = |index| {
            let [row, column] = self.position(matrix, index);
            let [line, along] = if is_row_major { [row, column] } else { [column, row] };
            let terms =
                [self.op(Op::Mul, [line, stride]), self.op_with(Op::UDiv, along, per_item.into())];
            let (mut pointer, item) = (Pointer::clone(&first), self.op(Op::Add, terms));
            self.step(&mut pointer, item, item_stride)?;
            if per_item > 1 {
                let within = self.op_with(Op::URem, along, per_item.into());
                pointer.indices.push((Index { bound: Some(per_item), stride: bytes }, within));
                pointer.extend_path("[{}]");
            }
            Ok(Pointer { pointee: matrix.component, ..pointer })
        };
        (0..matrix.length).map(element).collect()
    }

    fn load_matrix(&mut self, i: &Spirv) -> Result<Vec<Value>> {
        let matrix = self.matrix_type(i.operand(0)?)?;
        let visibility = self.memory_operands(&mut i.rest(5))?;
        let mut values = Vec::new();
        for pointer in self.element_pointers(matrix, i.operand(2)?, i.rest(3))? {
            values.extend(self.load(&pointer, visibility)?);
        }
        Ok(values)
    }

    pub(super) fn store_matrix(&mut self, i: &Spirv) -> Result<()> {
        let matrix = self.get(i.operand(1)?).and_then(|matrix| self.matrix_type(matrix.ty))?;
        let (values, visibility) =
            (self.scalars(i.operand(1)?)?, self.memory_operands(&mut i.rest(4))?);
        let pointers = self.element_pointers(matrix, i.operand(0)?, i.rest(2))?;
        for ((index, pointer), &value) in (0..).zip(pointers).zip(values.iter()) {
            let left = matrix.elements() - index * self.subgroup_size;
            if left >= self.subgroup_size {
                self.store(&pointer, &[value], visibility)?;
            } else {
                let slot = self.slot();
                let holds_one = self.op_with(Op::ULess, slot, left.into());
                self.only_if(holds_one, matrix.component, |this| {
                    this.store(&pointer, &[value], visibility).map(|()| vec![value])
                })?;
            }
        }
        Ok(())
    }

    /// Floats are summed at 32 bits or more, and rounded to the result's type once.
    fn multiply_add(&mut self, i: &Spirv) -> Result<Vec<Value>> {
        let flags = Flags::from_bits_retain(i.rest(5).first().copied().unwrap_or(0));
        let result = self.matrix_type(i.operand(0)?)?;
        let mut operand = |at: usize, signed: Flags| {
            let matrix = self.get(i.operand(at)?).and_then(|matrix| self.matrix_type(matrix.ty))?;
            let signed = flags.contains(signed);
            let held = self.numbers(i.operand(at)?, signed)?.into_iter();
            let held = held.map(|value| self.as_wide_as(value, result.scalar, signed)).collect();
            Result::Ok((matrix, Factor { held, fetched: FxHashMap::default() }))
        };
        let (a, mut left) = operand(2, Flags::MATRIX_A_SIGNED_COMPONENTS_KHR)?;
        let (b, mut right) = operand(3, Flags::MATRIX_B_SIGNED_COMPONENTS_KHR)?;
        let (c, addends) = operand(4, Flags::MATRIX_C_SIGNED_COMPONENTS_KHR)?;
        let shape = [result.rows, result.columns];
        if [a.rows, b.columns] != shape || [c.rows, c.columns] != shape || a.columns != b.rows {
            return Err(invalid("the shapes of cooperative matrices do not fit their product"));
        }
        let (size, is_float) = (self.subgroup_size, result.scalar.is_float());
        let mut sums = Vec::new();
        for (index, addend) in (0..).zip(addends.held) {
            let [row, column] = self.position(result, index);
            let row_start = self.op_with(Op::Mul, row, a.columns.into());
            let numbers = || (index * size..(index + 1) * size).map(|n| n % result.elements());
            let mut sum = if is_float { addend } else { self.bits_like(addend, 0) };
            for k in 0..a.columns {
                self.grow(size as usize / 4)?;
                let in_row = numbers().map(|n| n / c.columns * a.columns + k).collect();
                let x =
                    self.fetch(&mut left, Wanted { numbers: in_row, base: row_start, offset: k });
                let offset = k * b.columns;
                let in_column = numbers().map(|n| offset + n % c.columns).collect();
                let y = self.fetch(&mut right, Wanted { numbers: in_column, base: column, offset });
                sum = if is_float {
                    self.op(Op::Fma, [x, y, sum])
                } else {
                    let product = self.op(Op::Mul, [x, y]);
                    self.op(Op::Add, [sum, product])
                };
            }
            sums.push(if is_float {
                sum
            } else {
                self.accumulate(sum, addend, result.scalar, flags)?
            });
        }
        self.results(i, &sums)
    }

    fn as_wide_as(&mut self, value: Value, scalar: Scalar, signed: bool) -> Value {
        match scalar {
            Scalar::F64 => self.float_to_double(value),
            Scalar::U64 | Scalar::I64 => self.resize(value, scalar, signed),
            _ => value,
        }
    }

    /// Only this last addition saturates: the APIs leave an overflow before it undefined.
    fn accumulate(
        &mut self,
        sum: Value,
        addend: Value,
        scalar: Scalar,
        flags: Flags,
    ) -> Result<Value> {
        if !flags.contains(Flags::SATURATING_ACCUMULATION_KHR) {
            return Ok(self.op(Op::Add, [sum, addend]));
        }
        if scalar.bytes() == 8 {
            return Err(unsupported("a saturating product of 64-bit cooperative matrices"));
        }
        let (signed, values) =
            (flags.contains(Flags::MATRIX_RESULT_SIGNED_COMPONENTS_KHR), 1i64 << scalar.bits());
        let terms = [sum, addend].map(|term| self.resize(term, Scalar::I64, signed));
        let (total, lowest) = (self.op(Op::Add, terms), if signed { -values / 2 } else { 0 });
        let total = self.op_with(Op::SMax, total, lowest.cast_unsigned());
        Ok(self.op_with(Op::SMin, total, (lowest + values - 1).cast_unsigned()))
    }

    /// For the usual shapes all invocations want the same index of their holders: one shuffle.
    fn fetch(&mut self, factor: &mut Factor, wanted: Wanted) -> Value {
        if let Some(&known) = factor.fetched.get(&wanted.numbers) {
            return known;
        }
        let size = self.subgroup_size;
        let mut indices: Vec<u32> = wanted.numbers.iter().map(|number| number / size).collect();
        indices.sort_unstable();
        indices.dedup();
        let number = self.op_with(Op::Add, wanted.base, wanted.offset.into());
        let slot = self.op_with(Op::And, number, (size - 1).into());
        let lane = Some(self.op_with(Op::Xor, slot, (size - 1).into()));
        let mut element =
            self.exchange(SubgroupOp::Shuffle, factor.held[indices[0] as usize], lane);
        for &index in &indices[1..] {
            let other = self.exchange(SubgroupOp::Shuffle, factor.held[index as usize], lane);
            let is_earlier = self.op_with(Op::ULess, number, (index * size).into());
            element = self.select(is_earlier, element, other);
        }
        factor.fetched.insert(wanted.numbers, element);
        element
    }
}
