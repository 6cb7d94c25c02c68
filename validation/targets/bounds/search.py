"""The longest and the deepest way through a function, found by running its machine code on unknown inputs.

Loop counts and tables are constants of the image, so every loop is run round by round, in whatever shape the compiler
has left it. A branch on an unknown word goes both ways. Ways that meet are merged, and keep the larger count.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache

from plainsvm.validation.targets.bounds.control_flow import Block, Flow, control_flow
from plainsvm.validation.targets.bounds.machine import ANY_FLAGS, Instruction, State, merged, refuse
from plainsvm.validation.targets.bounds.riscv import RiscV
from plainsvm.validation.targets.bounds.thumb import Thumb
from plainsvm.validation.targets.bounds.values import NoBound, Word, values_of
from plainsvm.validation.targets.compilers import Compiler
from plainsvm.validation.targets.emulator import INPUT, OUTPUT, RETURN_ADDRESS, STACK_TOP
from plainsvm.validation.targets.images import Image

MOST_STEPS = 10_000_000
"""Instructions that are followed one by one. A routine of the library is followed only once."""
DEEPEST_CALL = 64
ROUNDS_BETWEEN_LOOKS = 64
"""After so many rounds of a loop, the next is watched to see if it changes anything."""
NORMALISING_ROUNDS = {"__aeabi_fmul": 23, "__aeabi_dmul": 52}
"""libgcc for Arm shifts a subnormal factor, which is not zero, by a bit a round until its leading bit is in place."""


@dataclass(frozen=True)
class Bounds:
    """No input makes the function take more. Where one is None, `reason` says why."""

    instructions: int | None
    stack: int | None
    reason: str = ""


def find_bounds(compiler: Compiler, image: Image, function: str) -> Bounds:
    """Of `function(const void *input, void *output)`, whatever the input, the output and the variables hold."""
    if compiler.target.architecture == "avr":
        return Bounds(None, None, "AVR machine code is not analysed")
    search = _Search(compiler, image)
    while True:
        try:
            end = search.from_outside(image.addresses[function] & ~1, INPUT, OUTPUT)
        except _NewEdge:
            search.flow.cache_clear()
        except NoBound as error:
            return Bounds(None, None, str(error))
        else:
            return Bounds(None if search.endless else end.instructions, STACK_TOP - end.lowest_stack, search.endless)


class _NewEdge(Exception):
    """A computed jump has a goal that the control flow lacked, so the search begins anew."""


class _Search:
    def __init__(self, compiler: Compiler, image: Image) -> None:
        self.image, self.steps, self.depth = image, 0, 0
        self.core = Thumb(image) if compiler.target.architecture == "arm" else RiscV(image)
        self.endless = ""
        """Names a loop whose rounds cannot be counted. The stack can be bounded all the same."""
        self.computed_goals: dict[int, set[int]] = defaultdict(set)
        self.decode, self.flow, self.summary = cache(self._decode), cache(self._flow), cache(self._summary)
        with_libgcc = compiler.family == "gcc" and compiler.target.architecture == "arm"
        self.known_rounds = {
            image.addresses[name] & ~1: rounds
            for name, rounds in NORMALISING_ROUNDS.items()
            if with_libgcc and name in image.addresses
        }

    def from_outside(self, entry: int, *arguments: Word) -> State:
        registers: dict[str, Word] = dict(zip(self.core.arguments, arguments, strict=False))
        registers |= {"sp": STACK_TOP, self.core.link: RETURN_ADDRESS | self.core.code_bit}
        registers["gp"] = self.image.addresses.get("__global_pointer$")
        if end := self._run(entry, State(registers, STACK_TOP), RETURN_ADDRESS):
            return end
        raise NoBound(f"{self._name(entry)} never returns")

    def _name(self, address: int) -> str:
        starts = [start for start in self.image.functions if start <= address]
        return self.image.functions[max(starts)] if starts else hex(address)

    def _decode(self, address: int) -> Instruction:
        unknown = f"an instruction of {self._name(address)} ({self.image.constant(address, 4).hex()}) is not modelled"
        return self.core.decode(address) or Instruction(0, [refuse(unknown)])

    def _is_call(self, instruction: Instruction) -> bool:
        """Thumb-1 code also links for a far jump, and for the routines that jump through a table after the call."""
        if not instruction.links or not isinstance(instruction.target, int):
            return instruction.links
        return not self.image.functions.get(instruction.target, "__gnu_thumb1_case").startswith("__gnu_thumb1_case")

    def _flow(self, entry: int) -> Flow:
        def following(address: int) -> list[int]:
            instruction = self.decode(address)
            target, onward = instruction.target, [address + instruction.size] * bool(instruction.size)
            if target is None or self._is_call(instruction):
                return onward
            goals = [target] if isinstance(target, int) else sorted(self.computed_goals[address])
            return goals + onward * bool(instruction.split)

        return control_flow(entry, self.decode, following)

    def _run(self, entry: int, state: State, return_address: int) -> State | None:
        """Gives all executions that return."""
        flow, returned = self.flow(entry), []
        waiting = {flow.first[entry]: state}
        rounds: dict[int, int] = {}
        watched: dict[int, State] = {}

        def send(state: State, goal: int) -> None:
            if (slot := flow.first[goal]) <= place and (slot := flow.again[goal]) < place:
                raise NoBound(f"the loops of {self._name(goal)} are not nested")
            waiting[slot] = waiting[slot].absorb(state) if slot in waiting else state

        while waiting:
            slot = min(waiting)
            block, state = flow.order[slot], waiting.pop(slot)
            place, last = flow.first[block.start], block.last
            rounds[place] = done = 0 if slot == place else rounds.get(place, 0) + 1
            if done and self._has_ended(entry, block, state, done, watched):
                continue
            self.steps += block.count
            state.instructions += block.count
            for effect in block.effects:
                effect(state)
            if last.split:
                jumping, going_on = last.split(state)
            else:
                jumping, going_on = (None, state) if last.target is None else (state, None)
            if going_on:
                send(going_on, block.end)
            if not jumping:
                continue
            if isinstance(last.target, int) and not last.links:
                send(jumping, last.target)
                continue
            for goal, each in self._goals(block, jumping):
                if self._is_call(last):
                    if back := self._call(goal, each, block.end):
                        send(back, block.end)
                elif goal == return_address:
                    returned.append(each)
                elif isinstance(last.target, int) or goal in self.computed_goals[block.last_address]:
                    send(each, goal)
                else:
                    self.computed_goals[block.last_address] |= {goal for goal, _ in self._goals(block, each)}
                    raise _NewEdge
        return merged(returned)

    def _has_ended(self, entry: int, head: Block, state: State, rounds: int, watched: dict[int, State]) -> bool:
        """Whether no further round of a loop needs to be followed."""
        if self.steps > MOST_STEPS:
            raise NoBound(f"it was not followed to its end within {MOST_STEPS:,} instructions")
        if rounds % ROUNDS_BETWEEN_LOOKS == 0:
            watched[head.start] = state.fork()
        elif rounds > 1 and rounds % ROUNDS_BETWEEN_LOOKS == 1 and state.knows_the_same(watched[head.start]):
            self.endless = f"the rounds of a loop in {self._name(head.start)} depend on the input"
            return True
        return rounds > self.known_rounds.get(entry, rounds)

    def _goals(self, block: Block, state: State) -> list[tuple[int, State]]:
        assert block.last.target is not None
        if (goals := state.read(block.last.target)) is None:
            kind = "call" if block.last.links else "jump"
            raise NoBound(f"the goal of an indirect {kind} in {self._name(block.start)} is not known")
        return [(goal & ~1, state if isinstance(goals, int) else state.fork()) for goal in sorted(values_of(goals))]

    def _call(self, entry: int, state: State, return_address: int) -> State | None:
        pointer, known = state.registers["sp"], all(state.read(name) is not None for name in self.core.arguments)
        assert isinstance(pointer, int)
        if not known and (summary := self.summary(entry)):
            kept = {name: word for name, word in state.registers.items() if name in self.core.preserved}
            state.registers, state.flags = summary.registers | kept, ANY_FLAGS
            state.instructions += summary.instructions
            state.lowest_stack = min(state.lowest_stack, pointer - STACK_TOP + summary.lowest_stack)
            return state
        if self.depth == DEEPEST_CALL:
            raise NoBound(f"{self._name(entry)} is recursive")
        self.depth += 1
        try:
            return self._run(entry, state, return_address)
        finally:
            self.depth -= 1

    def _summary(self, entry: int) -> State | None:
        """The end of an arithmetic routine of the library, for any arguments. It follows the calling convention and
        takes no pointer; one that writes through a pointer is followed anew at each call.
        """
        name, endless = self.image.functions.get(entry, ""), self.endless
        if not name.startswith("__") or "mem" in name or name.startswith("__riscv_save"):
            return None
        try:
            end = self.from_outside(entry)
        except NoBound:
            self.endless = endless
            return None
        end.registers = {self.core.arguments[0]: end.read(self.core.arguments[0])}
        return end
