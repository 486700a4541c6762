"""Writes seeded programs that mix all that the translator must rewrite.

Each prints its registers and its data at the end. Flags stay live across every kind of jump, and
only instructions that define all the flags that are later read are used.
"""

import random

REGISTERS = {
    "rax": "eax", "rcx": "ecx", "rdx": "edx", "rbx": "ebx", "rsi": "esi", "rdi": "edi",
    "r8": "r8d", "r10": "r10d", "r11": "r11d",
}
FAVOURED = [*REGISTERS, "r10", "r11", "rcx", "r10", "r11"]
CONDITIONS = ["c", "nc", "z", "nz", "s", "o", "l", "ge", "a", "p"]
DATA_SIZE = 512
FUNCTIONS = 12


class Writer:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.labels = 0

    def register(self):
        return self.chance.choice(FAVOURED)

    def label(self):
        self.labels += 1
        return f".L{self.labels}"

    def memory(self):
        """The code that prepares an operand, and the operand."""
        offset = self.chance.randrange(DATA_SIZE - 300)
        base, index = self.chance.sample(list(REGISTERS), 2)
        return self.chance.choice([
            ("", f"[rip + data + {offset}]"),
            ("", f"[rbp + {offset}]"),
            ("", f"[rsp - {8 * self.chance.randint(1, 16)}]"),
            ("", f"fs:[{offset}]"),
            (f"lea {base}, [rip + data + {offset}]; ", f"[{base}]"),
            (f"mov {base}, rbp; movzx {index}, al; ", f"[{base} + {index} + {offset}]"),
            (f"movzx {index}, bl; ", f"fs:[{index} + {offset}]"),
        ])

    def plain(self):
        a, b = self.register(), self.register()
        prepare, memory = self.memory()
        operation = self.chance.choice(["add", "sub", "adc", "sbb", "xor", "cmp", "mov", "xchg"])
        condition = self.chance.choice(CONDITIONS)
        return self.chance.choice([
            f"{operation} {a}, {b}",
            f"{operation} {REGISTERS[a]}, {REGISTERS[b]}",
            f"{prepare}{operation} {a}, {memory}",
            f"{prepare}{operation} {memory}, {a}",
            f"{prepare}cmov{condition} {a}, {memory}",
            f"{prepare}set{condition} {memory}",
            f"{prepare}movq xmm1, {memory}; paddq xmm0, xmm1; movq {a}, xmm0",
            f"{prepare}push {memory}; pop {a}",
            f"{prepare}cmpxchg {memory}, {a}",
            "adc ah, [rip + data + 3]",
            f"lea {a}, [{b} + 2 * {a} + 77]",
            f"inc {a}",
            f"rol {a}, 1",
            f"mov {a}, {self.chance.getrandbits(64)}",
            f"push {a}; push {b}; pop {a}; pop {b}",
        ])

    def transfer(self, callees):
        label, pointer = self.label(), self.register()
        skipped = self.plain()
        choices = [
            f"j{self.chance.choice(CONDITIONS)} {label}; {skipped}; {label}:",
            f"j{self.chance.choice(CONDITIONS)} {label}; {skipped}; {self.plain()}; {label}:",
            f"jmp {label}; ud2; {label}:",
            f"jrcxz {label}; {skipped}; {label}:",
            f"loop {label}; {skipped}; {label}:",
            f"lea {pointer}, [rip + {label}]; jmp {pointer}; ud2; {label}:",
        ]
        if callees:
            callee = self.chance.choice(callees)
            choices += [f"call f{callee}", f"call [rip + table + {8 * callee}]",
                        f"lea {pointer}, [rip + f{callee}]; call {pointer}"]
        return self.chance.choice(choices)

    def function(self, number):
        callees = range(number + 1, FUNCTIONS)[-4:] if number < FUNCTIONS - 4 else []
        body = [self.transfer(callees) if self.chance.random() < 0.3 else self.plain()
                for _ in range(self.chance.randint(1, 60))]
        return [f"f{number}:", *body, "ret"]


def program(seed, rounds):
    """Its stack is among its data, so it computes the same wherever the kernel puts its own."""
    writer = Writer(seed)
    lines = [
        ".intel_syntax noprefix", ".globl _start", "_start:",
        "lea rsp, [rip + stack_end]; lea rbp, [rip + data]",
        "mov eax, 158; mov edi, 0x1002; mov rsi, rbp; syscall; xor r11d, r11d",  # sets fs
        f"mov r15d, {rounds}", "again:", *(f"call f{number}" for number in range(FUNCTIONS)),
        "dec r15; jnz again", *(f"push {register}" for register in REGISTERS),
        "mov eax, 1; mov edi, 1; mov rsi, rbp; lea rdx, [rip + stack_end]; sub rdx, rsi; syscall",
        "mov eax, 60; xor edi, edi; syscall",
        *(line for number in range(FUNCTIONS) for line in writer.function(number)),
        ".data", "table:", *(f".quad f{number}" for number in range(FUNCTIONS)),
        f"data: .fill {DATA_SIZE}, 1, 0x5a", ".fill 1024", "stack_end:",
    ]
    return "\n".join(lines) + "\n"
