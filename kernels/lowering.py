"""Teaches Numba the vocabulary in `lanes`. Imported only when something must be compiled."""

import operator
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import count, product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    make_attribute_wrapper,
    models,
    register_model,
    type_callable,
)

from adaptnet.kernels import lanes

# The kinds of element, in the order in which they promote.
MASK, INTEGER, FLOAT = range(3)
ELEMENT = (ir.IntType(1), ir.IntType(64), ir.DoubleType())
SCALARS = (types.Boolean, types.Integer, types.Float)
WORD = ELEMENT[INTEGER]


class LanesType(types.Type):  # type: ignore[misc]
    """`width` values in a register. Scalars count as one lane, and widen to fit."""

    def __init__(self, kind: int, width: int) -> None:
        self.kind, self.width = kind, width
        super().__init__(f"lanes({kind}, {width})")

    @property
    def llvm(self) -> Any:
        element = ELEMENT[self.kind]
        return element if self.width == 1 else ir.VectorType(element, self.width)

    def unify(self, context: Any, other: Any) -> Any:
        return promote(self, other)

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if promote(self, other) == self else None


class ViewType(types.Type):  # type: ignore[misc]
    """A contiguous array with no owner, no bounds checks and no negative indices."""

    def __init__(self, element: Any, ndim: int) -> None:
        self.element, self.ndim = element, ndim
        super().__init__(f"view({element}, {ndim})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, type_: LanesType) -> None:
        super().__init__(manager, type_, type_.llvm)


@register_model(ViewType)
class _ViewModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, type_: ViewType) -> None:
        shape = types.UniTuple(types.int64, type_.ndim)
        super().__init__(
            manager, type_, [("data", types.CPointer(type_.element)), ("shape", shape)]
        )


make_attribute_wrapper(ViewType, "shape", "shape")


def promote(*operands: Any, least: int = MASK) -> Any:
    """The lanes that hold any of the operands, or None if one of them is not a number."""
    kind, width = least, 1
    for operand in operands:
        if isinstance(operand, LanesType):
            kind, width = max(kind, operand.kind), max(width, operand.width)
        elif isinstance(operand, SCALARS):
            kind = max(kind, [isinstance(operand, scalar) for scalar in SCALARS].index(True))
        else:
            return None
    return LanesType(kind, width)


def _convert(context: Any, builder: Any, source: Any, target: LanesType, value: Any) -> Any:
    if not isinstance(source, LanesType):
        scalar = (types.boolean, types.int64, types.float64)[target.kind]
        value, source = context.cast(builder, value, source, scalar), LanesType(target.kind, 1)
    if source.kind != target.kind:
        change = {FLOAT: builder.uitofp, INTEGER: builder.zext}[target.kind]
        change = builder.fptoui if source.kind == FLOAT else change
        value = change(value, LanesType(target.kind, source.width).llvm)
    if source.width == target.width:
        return value
    first = builder.insert_element(target.llvm(ir.Undefined), value, WORD(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), target.width)(None))


for _source in (LanesType, *SCALARS):
    lower_cast(_source, LanesType)(_convert)


def _define(
    function: Any,
    arity: int,
    emit: Callable[..., Any],
    least: int = MASK,
    gives: int | None = None,
) -> None:
    """Define `function` on operands promoted to common lanes, of at least the kind `least`."""
    is_ours = function.__module__ == lanes.__name__

    def result(*operands: Any) -> Any:
        common = promote(*operands, least=least)
        if common is None or not (is_ours or any(isinstance(x, LanesType) for x in operands)):
            return None
        return common if gives is None else LanesType(gives, common.width)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        common = promote(*signature.args, least=least)
        typed = zip(signature.args, values, strict=True)
        return emit(builder, common, *(_convert(context, builder, t, common, v) for t, v in typed))

    type_callable(function)(
        lambda _: (lambda a: result(a)) if arity == 1 else lambda a, b: result(a, b)
    )
    for operands in product((LanesType, *SCALARS), repeat=arity):
        if is_ours or LanesType in operands:
            lower_builtin(function, *operands)(lower)


def _instruction(for_integers: str, for_floats: str = "", *leading: str) -> Callable[..., Any]:
    def emit(builder: Any, common: LanesType, *values: Any) -> Any:
        name = for_floats if common.kind == FLOAT else for_integers
        return getattr(builder, name)(*leading, *values)

    return emit


def _llvm_function(name: str) -> Callable[..., Any]:
    def emit(builder: Any, common: LanesType, value: Any) -> Any:
        suffix = "f64" if common.width == 1 else f"v{common.width}f64"
        signature = ir.FunctionType(common.llvm, [common.llvm])
        function = cgutils.get_or_insert_function(
            builder.module, signature, f"llvm.{name}.{suffix}"
        )
        return builder.call(function, [value])

    return emit


def _recast(instruction: str, kind: int) -> Callable[..., Any]:
    return lambda builder, common, value: getattr(builder, instruction)(
        value, LanesType(kind, common.width).llvm
    )


for _name, _emit, _least in (
    ("add", _instruction("add", "fadd"), INTEGER),
    ("sub", _instruction("sub", "fsub"), INTEGER),
    ("mul", _instruction("mul", "fmul"), INTEGER),
    ("truediv", _instruction("", "fdiv"), FLOAT),
    ("and", _instruction("and_"), MASK),
    ("or", _instruction("or_"), MASK),
    ("xor", _instruction("xor"), MASK),
    ("rshift", _instruction("lshr"), INTEGER),
):
    _define(getattr(operator, f"__{_name}__"), 2, _emit, _least)
    _define(getattr(operator, f"__i{_name}__"), 2, _emit, _least)
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _emit = _instruction("icmp_unsigned", "fcmp_ordered", _symbol)
    _define(getattr(operator, _name), 2, _emit, INTEGER, gives=MASK)
_define(operator.neg, 1, _instruction("", "fneg"), FLOAT)
_define(operator.invert, 1, lambda builder, common, mask: builder.xor(mask, common.llvm(1)))
_define(abs, 1, _llvm_function("fabs"), FLOAT)
for _function in (lanes.sqrt, lanes.exp, lanes.floor):
    _define(_function, 1, _llvm_function(_function.__name__), FLOAT)
_define(lanes.to_float, 1, lambda builder, common, value: value, FLOAT)
_define(lanes.to_integer, 1, _recast("fptoui", INTEGER), FLOAT, gives=INTEGER)
_define(lanes.float_bits, 1, _recast("bitcast", INTEGER), FLOAT, gives=INTEGER)
_define(lanes.from_bits, 1, _recast("bitcast", FLOAT), INTEGER, gives=FLOAT)


def _lower_where(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    common = signature.return_type
    targets = (LanesType(MASK, common.width), common, common)
    operands = zip(signature.args, targets, values, strict=True)
    return builder.select(*(_convert(context, builder, *operand) for operand in operands))


type_callable(lanes.where)(lambda _: lambda mask, chosen, other: promote(mask, chosen, other))
lower_builtin(lanes.where, types.Any, types.Any, types.Any)(_lower_where)


def _lower_across(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    width = signature.args[0].width
    terms = (
        [builder.extract_element(values[0], WORD(n)) for n in range(width)] if width > 1 else values
    )
    return reduce(builder.fadd, terms)


type_callable(lanes.across)(lambda _: lambda x: types.float64)
lower_builtin(lanes.across, LanesType)(_lower_across)


def _lower_anywhere(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    bits = builder.bitcast(values[0], ir.IntType(signature.args[0].width))
    return builder.icmp_unsigned("!=", bits, bits.type(0))


type_callable(lanes.anywhere)(lambda _: lambda mask: types.boolean)
lower_builtin(lanes.anywhere, LanesType)(_lower_anywhere)


def _item_type(view: Any, index: Any) -> Any:
    if not isinstance(view, ViewType):
        return None
    left = view.ndim - (len(index) if isinstance(index, types.BaseTuple) else 1)
    return ViewType(view.element, left) if left else view.element


def _locate(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, list[Any]]:
    """The address that an index selects, and the shape of what lies there."""
    view = cgutils.create_struct_proxy(signature.args[0])(context, builder, value=values[0])
    shape = cgutils.unpack_tuple(builder, view.shape)
    indices = [(signature.args[1], values[1])]
    if isinstance(signature.args[1], types.BaseTuple):
        indices = list(
            zip(signature.args[1], cgutils.unpack_tuple(builder, values[1]), strict=True)
        )
    offset = WORD(0)
    for axis, length in enumerate(shape):
        offset = builder.mul(offset, length)
        if axis < len(indices):
            type_, index = indices[axis]
            offset = builder.add(offset, context.cast(builder, index, type_, types.int64))
    return builder.gep(view.data, [offset], inbounds=True), shape[len(indices) :]


def _make_view(context: Any, builder: Any, type_: ViewType, data: Any, shape: list[Any]) -> Any:
    view = cgutils.create_struct_proxy(type_)(context, builder)
    view.data, view.shape = data, cgutils.pack_array(builder, shape)
    return view._getvalue()


def _lower_getitem(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    address, shape = _locate(context, builder, signature, values)
    if shape:
        return _make_view(context, builder, signature.return_type, address, shape)
    return builder.load(address, align=8)


def _lower_setitem(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    address, _ = _locate(context, builder, signature, values)
    value = context.cast(builder, values[2], signature.args[2], signature.args[0].element)
    builder.store(value, address, align=8)
    return context.get_dummy_value()


def _lower_len(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.extract_value(values[0], [1, 0])


def _lower_prefetch(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    first, length = builder.extract_value(values[0], 0), builder.extract_value(values[0], [1, 0])
    flag = ir.IntType(32)
    type_ = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
    function = cgutils.get_or_insert_function(builder.module, type_, "llvm.prefetch.p0")
    for end in (first, builder.gep(first, [builder.sub(length, WORD(1))])):
        read, keep, data = flag(0), flag(3), flag(1)
        builder.call(function, [builder.bitcast(end, cgutils.voidptr_t), read, keep, data])
    return context.get_dummy_value()


def _lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pointer = ir.FunctionType(ir.VoidType(), [WORD, WORD]).as_pointer()
    builder.call(builder.inttoptr(values[0], pointer), values[1:])
    return context.get_dummy_value()


type_callable(operator.getitem)(lambda _: _item_type)
type_callable(operator.setitem)(
    lambda _: lambda view, index, value: types.none if isinstance(view, ViewType) else None
)
type_callable(len)(lambda _: lambda view: types.int64 if isinstance(view, ViewType) else None)
type_callable(lanes.call)(lambda _: lambda address, arguments, now: types.none)
type_callable(lanes.prefetch)(lambda _: lambda row: types.none)
lower_builtin(lanes.prefetch, ViewType)(_lower_prefetch)
lower_builtin(operator.getitem, ViewType, types.Any)(_lower_getitem)
lower_builtin(operator.setitem, ViewType, types.Any, types.Any)(_lower_setitem)
lower_builtin(len, ViewType)(_lower_len)
lower_builtin(lanes.call, types.int64, types.int64, types.int64)(_lower_call)


def numba_type(parameter: Any, width: int) -> Any:
    """The type of a kernel's parameter, as `Kernel.parameters` describes it."""
    if isinstance(parameter, lanes.Layout):
        scalar = types.int64 if parameter.integer else types.float64
        return ViewType(LanesType(FLOAT, width) if parameter.lanes else scalar, parameter.ndim)
    if isinstance(parameter, tuple):
        members = [numba_type(member, width) for member in parameter]
        return types.BaseTuple.from_types(members, type(parameter))
    return types.float64 if parameter is float else types.int64


def argument_reader(parameters: tuple[Any, ...], width: int) -> Any:
    """A compiled function that rebuilds arguments from the words that `Step.words` laid out."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = builder.inttoptr(values[0], WORD.as_pointer())
        words: Iterator[Any] = (builder.load(builder.gep(start, [WORD(n)])) for n in count())

        def read(parameter: Any) -> Any:
            type_ = numba_type(parameter, width)
            if isinstance(parameter, tuple):
                return context.make_tuple(builder, type_, [read(member) for member in parameter])
            if isinstance(type_, ViewType):
                pointer = context.get_value_type(types.CPointer(type_.element))
                data = builder.inttoptr(next(words), pointer)
                return _make_view(
                    context, builder, type_, data, [read(int) for _ in range(type_.ndim)]
                )
            if parameter == "round":
                return values[1]
            return builder.bitcast(next(words), context.get_value_type(type_))

        return read(parameters)

    signature = numba_type(parameters, width)(types.int64, types.int64)
    return intrinsic(lambda context, address, now: (signature, emit))
