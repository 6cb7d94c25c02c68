"""The advisory rules of MISRA C:2012 from which the C deviates. It states each reason where the rule applies.

MISRA's texts are copyrighted, so the rules appear by number, and the reasons are in this project's own words.
"""

DEVIATIONS = {
    "1.2": "Pragmas, attributes, and __flash on AVR are language extensions. C99 alone can neither stop every compiler "
    "from changing the arithmetic, calling a library or copying a loop, nor keep a table in program memory.",
    "2.5": "Macros that name a feature, a class, a scale, a limit or the model are for the application. The module "
    "is checked alone, and does not need them itself. An unused macro produces no code.",
    "8.7": "The header declares each public function, and the application calls it. The module is checked alone, so "
    "the analyser sees no caller in another file.",
    "8.9": "A table that one function reads stands at file scope like all the others, where a reviewer and a map file "
    "find it by name. It is static and constant, so no code can change it.",
    "8.13": "This function has one signature for all models, so that the application need not change with the model. "
    "For other models it writes through the pointer; for this one it only reads.",
    "12.1": "Every operand that has a binary or conditional operator is in parentheses already. Older versions of "
    "cppcheck misread a subtraction from 0 inside a conditional.",
}


def deviation(rule: str) -> str:
    return f"Deviation from MISRA C:2012 rule {rule} (advisory): {DEVIATIONS[rule]}"
