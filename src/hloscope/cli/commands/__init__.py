"""One file per command, named after it. Each defines `command`."""

SUMMARIES = {
    "calls": "Who calls what, in which context?",
    "check": "Is it valid, wasteful or over budget?",
    "collectives": "What is sent, between whom, how often?",
    "copies": "Which copies cost most, and what causes each?",
    "cost": "Where do the arithmetic, the bytes and the compile time go?",
    "dead": "Which instructions, loop state and arguments are not needed?",
    "diff": "What changed, whatever the names and numbering?",
    "domains": "Where does the sharding change, and what shares a domain?",
    "donation": "Which arguments are donated, and which could be?",
    "extract": "Cut out a module that XLA accepts.",
    "facts": "All of the analyses, for other programs.",
    "html": "Write an explorer: one web page that opens offline.",
    "memory": "What is alive at the peak, which line made it, and what would lower it?",
    "profile": "Which lines take the measured time?",
    "rewrite": "Run passes, or with none convert or tidy.",
    "shrink": "Find a small module on which a command fails in the same way.",
    "summary": "What is in here, and where should I look?",
    "trace": "Where does this value come from, and who reads it?",
    "why": "Why is POSITION alive, dead or copied?",
}
"""Every command, with the first line of its help, so that listing them imports none."""
