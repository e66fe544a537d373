"""One file per command, named after it. Each defines `command`."""

GROUPS = {
    "Start here": {
        "summary": "What is in this module, and where should I look?",
        "html": "Write one web page on which to explore a module offline.",
    },
    "It does not fit in memory": {
        "memory": "What fills the memory at its peak, and what would lower it?",
        "donation": "Which arguments are donated, and which could be?",
        "copies": "Which copies cost most, and what causes each?",
    },
    "It runs or compiles slowly": {
        "profile": "Which lines of my program take the measured time?",
        "cost": "Where do the FLOPs, the bytes and the compile time go?",
        "collectives": "What do the devices send each other, and how often?",
    },
    "It changed, or must not change": {
        "diff": "What changed, apart from names and numbering?",
        "check": "Is the module valid? Is it wasteful, or over a budget?",
    },
    "Understand the graph": {
        "calls": "Which computation calls which, and in what context?",
        "dead": "Which instructions, loop state and arguments are not needed?",
        "why": "Why is this value alive, dead or copied?",
        "trace": "Where does this value come from, and what reads it?",
        "domains": "Where does the sharding change, and what shares a domain?",
        "facts": "Print the graph analyses as JSON, for other programs.",
    },
    "Rewrite and debug": {
        "rewrite": "Run passes on a module, or convert it to text or a proto.",
        "extract": "Cut out a computation or an instruction as a new module.",
        "shrink": "Find a small module on which a command fails in the same way.",
    },
}
"""Every command by its job, with the first line of its help, so that listing them imports none."""

SUMMARIES = {name: summary for group in GROUPS.values() for name, summary in group.items()}
