"""What the vocabulary in `lanes`, and a few of Python's own functions, mean in LLVM IR."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from itertools import count
from typing import Any

from adaptnet.kernels import lanes
from adaptnet.kernels.emitter import (
    FLOAT,
    INTEGER,
    MASK,
    WORD,
    Emitter,
    Number,
    Type,
    Value,
    common_type,
    type_of,
)


@dataclass(frozen=True)
class View:
    """A contiguous array. Nothing checks its bounds."""

    pointer: str
    element: Type
    shape: tuple[Number, ...]


@dataclass(frozen=True)
class Range:
    start: Number
    stop: Number
    step: int = 1
    is_short: bool = False


class Lowering(Emitter):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.lanes = Type(FLOAT, width)
        self.functions: dict[Any, Callable[..., Any]] = {
            abs: partial(self.intrinsic, "fabs"),
            len: lambda items: items.shape[0] if isinstance(items, View) else len(items),
            max: lambda *numbers: reduce(partial(self._choose, ">"), numbers),
            min: lambda *numbers: reduce(partial(self._choose, "<"), numbers),
            range: lambda *ends: Range(0, *ends) if len(ends) == 1 else Range(*ends),
            int: partial(self._recast, "fptosi", FLOAT, INTEGER),
            lanes.across: lambda x: reduce(partial(self.binary, "+"), self.lanes_of(x)),
            lanes.address_of: self._address_of,
            lanes.anywhere: self._anywhere,
            lanes.arranged: self._arranged,
            lanes.call: self._call,
            lanes.call_c: self._call_c,
            lanes.few: lambda count: Range(0, count, is_short=True),
            lanes.float_bits: partial(self._recast, "bitcast", FLOAT, INTEGER),
            lanes.floor: partial(self.intrinsic, "floor"),
            lanes.from_bits: partial(self._recast, "bitcast", INTEGER, FLOAT),
            lanes.joined: self._joined,
            lanes.largest: lambda x: self.functions[max](*self.lanes_of(x)),
            lanes.local_row: lambda size: View(
                self.allocate(self.lanes, size), self.lanes, (size,)
            ),
            lanes.pack: self._pack,
            lanes.prefetch: self._prefetch,
            lanes.put: self._put,
            lanes.rint: partial(self.intrinsic, "roundeven"),
            lanes.row_at: lambda address, length: View(
                self.name(f"inttoptr {address} to ptr"), self.lanes, (length,)
            ),
            lanes.sqrt: partial(self.intrinsic, "sqrt"),
            lanes.to_float: lambda x: self.promoted(x, least=FLOAT)[0],
            lanes.to_integer: partial(self._recast, "fptosi", FLOAT, INTEGER),
            lanes.to_lanes: lambda x: self.convert(x, self.lanes),
            lanes.where: self.select,
            lanes.wide: self._wide,
        }

    def read_arguments(self, parameters: tuple[Any, ...]) -> tuple[Any, ...]:
        """Rebuild them from the words that `Step.words` laid out."""
        first = self.name(f"inttoptr {self.arguments} to ptr")
        words: Iterator[Value] = (self.load(self.offset(first, WORD, n), WORD) for n in count())

        def read(parameter: Any) -> Any:
            if isinstance(parameter, tuple):
                return type(parameter)(*map(read, parameter))
            if isinstance(parameter, lanes.Layout):
                pointer = self.name(f"inttoptr {next(words)} to ptr")
                plain = WORD if parameter.integer else Type(FLOAT)
                shape: tuple[Number, ...] = tuple(next(words) for _ in range(parameter.ndim))
                if parameter.columns is not None:
                    shape = (*shape[:-1], parameter.columns)
                return View(pointer, self.lanes if parameter.lanes else plain, shape)
            if parameter == "round":
                return self.now
            if parameter in lanes.RANGES:
                return Range(next(words), next(words))
            if parameter is float:
                return self.cast("bitcast", next(words), Type(FLOAT))
            return next(words) if parameter is int else parameter

        return tuple(map(read, parameters))

    def locate(self, view: View, indices: tuple[Number, ...]) -> View:
        offset: Number = 0
        for axis, length in enumerate(view.shape):
            if axis:
                offset = self.binary("*", offset, length)
            if axis < len(indices):
                index = indices[axis]
                if isinstance(index, int) and index < 0:
                    index = self.binary("+", length, index)
                offset = self.binary("+", offset, index) if axis else index
        pointer = self.offset(view.pointer, view.element, offset)
        return View(pointer, view.element, view.shape[len(indices) :])

    def choose(self, mask: Number, chosen: Any, other: Any) -> Any:
        """Between numbers, or between views."""
        if not isinstance(chosen, View):
            return self.select(mask, chosen, other)
        test = self.convert(mask, Type(MASK))
        pointer = self.name(f"select {test}, ptr {chosen.pointer}, ptr {other.pointer}")
        shape = map(partial(self.select, mask), chosen.shape, other.shape)
        return View(pointer, chosen.element, tuple(shape))

    def negate(self, x: Value) -> Value:
        return self.value(f"fneg {x}", x.type) if x.type.kind == FLOAT else self.binary("-", 0, x)

    def _choose(self, symbol: str, first: Number, second: Number) -> Value:
        return self.select(self.binary(symbol, second, first), second, first)

    def _recast(self, instruction: str, source: int, target: int, number: Number) -> Value:
        (value,) = self.promoted(number, least=source)
        return self.cast(instruction, value, Type(target, value.type.width))

    def _address_of(self, row: View, first: Number = 0) -> Value:
        return self.value(f"ptrtoint ptr {self.locate(row, (first,)).pointer} to i64", WORD)

    def _wide(self, row: View) -> View:
        length = self.binary("quotient", row.shape[0], lanes.WIDEST // row.element.width)
        return View(row.pointer, Type(FLOAT, lanes.WIDEST), (length,))

    def _pack(self, row: View, first: Number, length: int) -> Value:
        width, each = self.lanes.width, row.element.width
        numbers = self.load(self.locate(row, (first,)).pointer, Type(FLOAT, length * each))
        if each == width:
            return numbers
        return self.shuffle([n // width for n in range(length * width)], numbers)

    def _put(self, row: View, first: Number, length: int, value: Number) -> None:
        self.store(
            self.locate(row, (first,)).pointer, Type(FLOAT, length * row.element.width), value
        )

    def _arranged(self, order: tuple[int, ...], length: int, *packs: Number) -> Value:
        width = self.lanes.width
        whole = Type(common_type(*map(type_of, packs)).kind, length * width)
        if len(order) > 1 and all(p is packs[0] and type_of(p).width <= width for p in packs):
            return self.convert(packs[0], Type(whole.kind, len(order) * width))
        places = [n * width + lane for n in order for lane in range(width)]
        return self.shuffle(places, *(self.convert(numbers, whole) for numbers in packs))

    def _joined(self, *numbers: Number) -> Value:
        whole = numbers[0]
        for length, number in enumerate(numbers[1:], 1):
            whole = self._arranged(tuple(range(length + 1)), length, whole, number)
        assert isinstance(whole, Value)
        return whole

    def _anywhere(self, mask: Value) -> Value:
        bits = f"i{mask.type.width}"
        packed = self.name(f"bitcast {mask} to {bits}")
        return self.value(f"icmp ne {bits} {packed}, 0", Type(MASK))

    def _call(self, address: Value, *arguments: Number) -> None:
        listed = ", ".join(str(self.convert(argument, WORD)) for argument in arguments)
        self.write(f"call void {self.name(f'inttoptr {address} to ptr')}({listed})")

    def _call_c(self, address: Value, *arguments: Number) -> Value:
        listed = ", ".join(str(self.convert(argument, WORD)) for argument in arguments)
        return self.value(f"call i64 {self.name(f'inttoptr {address} to ptr')}({listed})", WORD)

    def _prefetch(self, row: View) -> None:
        self.declare("llvm.prefetch.p0", "void", "ptr", "i32", "i32", "i32")
        for end in (row, self.locate(row, (-1,))):
            self.write(f"call void @llvm.prefetch.p0(ptr {end.pointer}, i32 0, i32 3, i32 1)")
