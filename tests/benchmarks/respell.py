"""Does a claim keep its verdict when it is written another way? `python -m ... [CLAIMS.jsonl]`."""

import ast
import re
import sys
from collections import Counter

from tests.benchmarks.claims import chosen, verdict
from tests.benchmarks.measure import report


def _names(known):
    return [re.match(r"\w+", text)[0] for text in known.vars]


def _substituted(known, images):
    pattern = re.compile(rf"(?<![\w.])({'|'.join(images)})\b(?!\()")

    def apply(text):
        return pattern.sub(lambda match: images[match[1]], text)

    return known._replace(
        formula=apply(known.formula), where=list(map(apply, known.where)), claim=apply(known.claim)
    )


def _with_constant(claim, factor):
    return re.sub(r"^(\w+)\((.*?)(, *norm=[^)]*)?\)$", rf"\1({factor}*(\2)\3)", claim)


def renamed(known):
    images = {name: f"θ_{name}" for name in _names(known)}
    return _substituted(known, images)._replace(vars=[f"θ_{text}" for text in known.vars])


def shifted(known):
    return _substituted(known, {name: f"({name} - 3/2)" for name in _names(known)})


def stretched(known):
    found = _substituted(known, {name: f"(-2*{name})" for name in _names(known)})
    return found._replace(claim=_with_constant(found.claim, 2 if "lipschitz" in known.claim else 4))


def scaled(known):
    if re.match(r"f\b", known.claim):
        return known
    return known._replace(
        formula=f"7*({known.formula})/3 + 5", claim=_with_constant(known.claim, "7/3")
    )


def _parsed(text):
    return ast.parse(text.replace("^", "**"), mode="eval").body


def _by_rules(rules):
    """Each rule maps a pattern in a, b and c to its replacement. Inner parts go first."""
    pairs = [(_parsed(old), new) for old, new in rules.items()]

    def matches(pattern, node, bound):
        if isinstance(pattern, ast.Name) and pattern.id in "abc":
            bound[pattern.id] = f"({ast.unparse(node)})"
            return not isinstance(node, ast.GeneratorExp)
        if isinstance(pattern, ast.AST):
            fields = ((getattr(pattern, key), getattr(node, key, None)) for key in pattern._fields)
            return type(pattern) is type(node) and all(matches(*pair, bound) for pair in fields)
        if isinstance(pattern, list):
            return len(pattern) == len(node) and all(
                matches(*pair, bound) for pair in zip(pattern, node, strict=True)
            )
        return pattern == node

    class Rewriter(ast.NodeTransformer):
        def visit(self, node):
            node = self.generic_visit(node)
            for pattern, new in pairs:
                if matches(pattern, node, bound := {}):
                    return _parsed(new.format(**bound))
            return node

    def respell(known):
        before = ast.unparse(_parsed(known.formula))
        after = ast.unparse(Rewriter().visit(_parsed(known.formula)))
        return known if after == before else known._replace(formula=after)

    return respell


SPELLINGS = {
    "renamed": renamed,
    "shifted": shifted,
    "stretched": stretched,
    "scaled": scaled,
    "expanded": _by_rules({
        "(a + b)**2": "{a}**2 + 2*{a}*{b} + {b}**2", "(a - b)**2": "{a}**2 - 2*{a}*{b} + {b}**2",
        "c*(a + b)": "{c}*{a} + {c}*{b}", "c*(a - b)": "{c}*{a} - {c}*{b}",
        "(a + b)/c": "{a}/{c} + {b}/{c}", "(a - b)/c": "{a}/{c} - {b}/{c}",
        "exp(a + b)": "exp({a})*exp({b})", "exp(a - b)": "exp({a})/exp({b})",
        "softplus(a)": "log(exp({a}) + 1)", "sigmoid(a)": "exp({a})/(1 + exp({a}))",
        "tanh(a)": "sinh({a})/cosh({a})", "logsumexp(a)": "log(sum(exp({a})))",
    }),
    "with abs": _by_rules({
        "max(a, b)": "({a} + {b} + abs({a} - {b}))/2",
        "min(a, b)": "({a} + {b} - abs({a} - {b}))/2",
        "relu(a)": "({a} + abs({a}))/2",
    }),
    "with max": _by_rules({"abs(a)": "max({a}, -{a})", "min(a, b)": "-max(-{a}, -{b})"}),
    "with branches": _by_rules({
        "max(a, b)": "({a} if {a} > {b} else {b})", "min(a, b)": "({a} if {a} <= {b} else {b})",
        "abs(a)": "(-{a} if {a} < 0 else {a})", "relu(a)": "({a} if {a} > 0 else 0)",
    }),
}  # fmt: skip


def main():
    claims, tally = chosen(), Counter()
    decided = [known for known in claims if verdict(known) is not None]
    for name, respell in SPELLINGS.items():
        for known in decided:
            if (other := respell(known)) != known:
                found = verdict(other)
                outcome = "lost" if found is None else "kept" if found == known.truth else "WRONG"
                tally[outcome] += 1
                if outcome != "kept":
                    print(outcome, name, other, flush=True)
    print(f"{len(decided)} of {len(claims)} claims decided; their respellings: {dict(tally)}")
    met = report("share that keeps its verdict", tally["kept"] / tally.total(), at_least=0.97)
    return int(not met or "WRONG" in tally)


if __name__ == "__main__":
    sys.exit(main())
