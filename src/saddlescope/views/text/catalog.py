from ...games.catalog import Entry
from ...verbs.catalog import Catalog
from ..words import num, page, parameter, sentence


def text(result: Catalog) -> str:
    games = [f"  {name}: {entry.formula}\n{sentence(_about(entry), '    ')}" for name, entry in result.games.items()]
    methods = [f"  {name}\n{sentence(equation, '    ')}" for name, equation in result.methods.items()]
    return page(["Games", *games], ["Methods", *methods])


def _about(entry: Entry) -> str:
    settings = [f"{name} = {parameter(value)}" for name, value in entry.params.items()]
    settings += [f"{entry.defaults.method}", f"step {num(entry.defaults.step)}"]
    return f"{entry.about} ({entry.source}). Defaults: {', '.join(settings)}."
