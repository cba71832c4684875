"""The English words and phrases that gradeproof knows in a prompt.

A phrase that is found can only turn a proof into a lead. A proof needs the opposite: that every word is a known one.
"""

import re


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


# Words that say what to compute and where to put it. None of them can leave a value to the writer.
PLAIN_WORDS = frozenset(
    """
    a an the this that these those it its they them their there each every all both one two three four five six ten
    and or but nor not no none if when where which whose who what how many much whether then than so as also only
    of in into on at to from by for with without per over under above below between across among after before
    up down out off against through during until since plus minus times is are was were be been has have had do does
    did must shall should will need exactly always never once twice same more less fewer most least
    write written read save store put create produce make made output print report record list give given hold held
    contain include exclude compute calculate work find found determine count add sum subtract multiply divide round
    sort order group map convert parse use take taken keep kept drop remove filter merge join appear occur belong
    mean name call follow begin start end match equal exceed differ break broken tie treat apply look like run
    file folder directory path json jsonl csv tsv text object array key field value column header row line entry
    entries item element pair string integer int float number boolean true false null decimal place digit character
    letter word comma tab newline space separate format form structure type input result answer data table utf
    total average median minimum maximum min max largest smallest highest lowest longest shortest earliest latest
    greatest greater larger smaller higher lower first last next previous top single distinct different duplicate
    ascending descending alphabetical increasing decreasing positive negative zero empty blank missing valid invalid
    whole nearest half percent percentage share ratio rate difference product range amount quantity price cost
    size length date day week month year hour minute second time unit cent case uppercase lowercase arithmetic
    population standard deviation absolute combined overall together respective strict otherwise corresponding id
    correct degree metre meter gram dollar euro yaml sqlite database sheet workbook trailing rank select based one
    pass fail reach get go come say tell show ask fill turn set sum state mark flag label extract collect combine copy
    sell sold buy bought pay paid owe spend spent charge earn receive send sent open close due late early new old
    seven eight nine twelve hundred thousand significant figure reject refuse require define describe denote express
    measure weigh weight height width depth distance speed duration age score point balance status kind code index
    position level step change gain loss net gross tax fee discount median mode sorted unique common shared full
    complete left right middle end near far high low long short large small big own via again itself whereas while
    because been being way else here below following follows sentence reply log iso yyyy mm dd hh kg km cm celsius
    kilogram kilometre litre pound pence penny mile numeric cell tab heading title query statement
    summarise summarize tally aggregate derive obtain identify detect classify transform
    normalise normalize trim strip split concatenate append prepend insert delete update rename mirror
    reverse rotate flip swap shift scale square cube root power exponent logarithm sine cosine factor divisor
    remainder quotient multiple prime even odd fraction numerator denominator variance quartile percentile slope
    intercept correlation frequency cumulative running consecutive successive adjacent inclusive exclusive
    area volume perimeter radius diameter angle mass density temperature pressure voltage energy watt volt
    millimetre millimeter centimetre centimeter kilometer liter millilitre milligram tonne inch foot feet ounce
    millisecond byte kilobyte megabyte bit pixel million daily weekly monthly yearly hourly annual quarter
    monday tuesday wednesday thursday friday saturday sunday weekday weekend morning night midnight noon utc
    timestamp period interval season calendar overdue elapsed recent newest oldest youngest older younger earlier
    later fastest slowest faster slower cheapest heaviest lightest busiest biggest bigger longer shorter fewest
    warmest coldest hottest closest farthest third fourth fifth eleven twenty thirty fifty final initial original
    revenue profit income expense salary wage rent interest refund invoice payment deposit withdrawal debt credit
    debit budget stock inventory subtotal currency customer client employee member student person people everyone
    everybody user account address email phone city country region team player vehicle book ticket vote winner
    department category contact listed seen heard shown drawn sent lost won built made met left stood ran
    began begun gave took came went fell rose grew grown kept arrive depart deliver ship visit attend cancel
    expire succeed borrow lend return produce consume travel drive stay remain unchanged intact
    start finish stop cover span lie fall rise grow increase decrease reduce raise carry bring
    mapping dictionary dict sequence tuple vector matrix dimensional dimension floating numpy npy
    xml toml ini section attribute tag url uri link identifier filename prefix suffix substring extension
    colon semicolon hyphen dash underscore slash bracket brace quote sign symbol capital ascii unicode encode
    header footer nested plain single double regular directly alphabetically numerically chronological
    precisely strictly entirely including excluding containing namely respectively
    she he him his her our
    """.split()  # noqa: SIM905
)
# Frequent words of other languages in the Latin script, which give away a short sentence among English ones.
FOREIGN = _any_of(
    r"\b(?:der|das|und|ist|nicht|wird|sind|ein|eine|les|est|sont|pas|une|dans|que|una|para|puede|es|el|não)\b",
    r"\b(?:uma|pode|het|een|niet|che|sono|è|jest|nie|är|inte)\b",
)
ENDINGS = ("", "s", "es", "d", "ed", "ing", "ly", "ped")
# A word in this position names a thing of the task's domain, so it need not be known. "For the reader" is a purpose.
DOMAIN_NOUN = _any_of(
    r"(?<!for )(?<!at )\b"
    r"(?:(?:the )?number of|the|each|every|that|its|their|his|her|our|whose|those|per|all|many) [a-z]+"
    # The second word of a compound, such as "the bee inspector". A verb there would end in -s, or follow a plural.
    r"(?:(?<!s) [a-z]+\b(?<!s)(?<!ed)(?<!ly)(?<!ing)(?= [a-z]+s\b))?"
)
# These only say who asks, or why. They are not read for unknown words, and are still searched for waivers.
ASKING = _any_of(
    r"\b(?:give|tell|send|show) (?:me|us)\b|\b(?:I|we) (?:need|want)\b|\bplease\b|\bsum up\b",
    r"^.*, so it (?:has to|must) be (?:right|correct)\.$",
    r"^(?:both|all(?: \w+)?|each|`) (?:is|are) required[,;] .*",
)
EDITING = _any_of(
    r"\b(?:edit|chang|modif|adjust|tun[ei]|tweak|updat|rewrit|overwrit|replac|fix(?!ed)|repair|correct|configur|clean|alter)",
    r"\b(?:set|yours?|rais\w+|lower|remov\w+|delet\w+|add|fill|amend\w*|revis\w+|in place|negotia\w+)\b",
)
# "In any order" frees nothing if "that respects this" follows.
UNRESTRICTED = r"(?!,? (?:that|which|where|such|so|as long|provided|but|except|subject|consistent|if|with|\w+ing)\b)"
ANY_ORDER = r"(?:any|wh(?:at|ich)ever) order(?: you (?:like|want|wish|prefer|please|choose))?\b"
# Phrases that make a task stricter, or that free only the formatting. They are removed before a sentence is judged.
FREE_FORMAT = _any_of(
    rf"\b(?:(?:may|can) (?:be|come|appear|stand)(?: listed| given| written)? )?in {ANY_ORDER}(?! you){UNRESTRICTED}",
    r"\b(?:in |with )?any (?:key |row )?(?:order|spacing|whitespace)(?: (?:and|or) (?:spacing|whitespace))?"
    rf"(?: will do| is (?:fine|accepted))?{UNRESTRICTED}",
    r"\b(?:the )?(?:json |key |row )*(?:order|ordering|sequence|white ?space|spacing|indentation|formatting)"
    r"(?: of (?:the )?\w+)?(?:(?:,| and| or)+ (?:json |key )*(?:order|white ?space|spacing|indentation|formatting))*"
    r" (?:do(?:es)?(?: not|n't) matter|(?:is|are) (?:free|up to you|irrelevant|ignored|not checked))",
)
NO_OTHER_FILES = _any_of(
    r"\b(?:do not|don't|never|must not) (?:create|write|leave|add|put) (?:any )?(?:additional|other|extra|more) files",
    r"\b(?:create|write|leave) no (?:additional|other|extra) files",
)
HARMLESS = _any_of(
    FREE_FORMAT.pattern,
    r"\b(?:do not|don't|never|must not) (?:(?:modify|change|edit|alter|delete|touch|overwrite|replace)(?: or )?)+"
    r"(?: (?:any|the) \w+)?",
    NO_OTHER_FILES.pattern,
    r"\band no(?:thing else| others?(?: keys| fields)?)|\b(?:with|holds?|contains?) nothing (?:else|more|but)\b",
    r"\b(?:accurate|correct) to (?:0\.\d+|1e-\d+)",
    r"\b(?:(?:accurate )?(?:to )?within|(?:with )?a tolerance of) (?:0\.\d+|1e-\d+|\d(?:\.\d+)? ?%)",
    r"^(?:ignore|skip) (?:\w+ )?(?:lines|rows|records)\b",
    r"\bto at least (?=\w+ (?:significant|decimal))",
    r"\b(?:rejects?|refuses?|without|if) any\b|\bany other \w+ is (?:wrong|rejected|an error)",
    r"\bfor any such\b|\bat any one\b|\bup to and including\b",
)
# After a word that opens a condition, such a bound says which inputs count. Elsewhere it may bound the answer.
THRESHOLD = _any_of(r"(\b(?:when|if|whose|who|where)\b[^.;:]*?|\([^()]*?)\bat (?:least|most)\b")
WAIVER = _any_of(
    r"\b(?:optional\w*|voluntar\w+|may|might|can|could|free\w*|if you|your (?:own|cho\w+|discretion)|up to|any\w*)\b",
    r"\b(?:at (?:least|most)|wh(?:at|ich)ever|either|nobody|no one|ignor\w+|disregard\w*|scratch|temporar\w+)\b",
    r"\bfor show\b",
    r"\b(?:informati(?:onal|ve)|cosmetic|decorat\w+|un(?:graded|checked|used|important)|bonus|extra|welcome|yours)\b",
    r"\b(?:matters?|mind|care|bother|worry|allowed|permitted|accept\w+|fine|omit\w*|approximate\w*|rough\w*)\b",
    r"\b(?:graded|grader|grading|checked|scored|verified|such that|suffic\w+|enough|tolerance|for (?:the )?record)\b",
    r"(?:\b(?:not|never|no)|n't) (?:\w+ ){0,2}(?:use|count|read|compar|need|requir|have to|look|exact|valid|match)",
    r"\bneed(?: not|n't)\b",
)
# Such a sentence bears on the values that it does not name: "only `a` ...", "`a` is checked", "so is the rest".
SELECTIVE = _any_of(
    r"^\W*(?:only|just)\b|\b(?:only|just) [`\"']|\b(?:the (?:rest|others?|remaining)|(?:every|any)thing else)\b",
    r"\b(?:other (?:fields|keys|columns|values|files)|likewise|so (?:is|are)|the same (?:goes|holds))\b",
    r"(?<!not )\b(?:graded|checked|scored|verified|compared|required|mandatory)\b",
)
PRONOUN = _any_of(r"(?:it|its|this|that)\b")
OPEN_ENDED = _any_of(
    r"\b(?:random\w*|arbitrary|any valid|make up|invent|choose|pick|design|tune|propose|estimate)\b",
    r"\b(?:predict\w*|accuracy|recall|precision of|f1|heuristic|synthe\w+|sample data|dummy|fake)\b",
)
RETRIEVAL = _any_of(
    r"\b(?:cop(?:y|ies)|move|find|locate|recover|restore|extract|revert|back ?up|reflog|history|stash|cherry-pick)\b",
    r"\b(?:merge|rename|organi[sz]e|sync\w*|install|check ?out|fetch|retrieve|mirror|cached?|reuse)\b",
    r"\b(?:bring|get|put) (?:\w+ )?back\b",
)
TESTING = _any_of(r"\b(?:(?:py)?test|check|verif|validat|grad(?:er|ing))\w*")

EXACT = _any_of(
    r"\bbytes?\b|identical|checksum|sha-?\d|md5|crc|hash|digest\b(?!\.)|\bsign(?:ed|ature)|canonical|verbatim|offset",
    r"\bdiff\b|\bjq\b|dumps|layout|template|exact(?:ly)? (?:this |the |as |like )?(?:format|same|shown|follows|this)",
)
# For each way to reformat a file: the words with which a prompt may rule on it, and those that surely demand it.
FORMAT_WORDS = {
    "key order": _any_of(
        r"\b(?:sort\w*|order(?:ed|ing)?|sequence|alphabetic\w*|(?:a|de)scending|rank\w*|first|then)\b"
    ),
    "spacing": _any_of(r"\b(?:indent\w*|compact|minif\w+|pretty\w*|white ?space|spac(?:es?|ing)|separators)\b"),
    "final newline": _any_of(r"new ?lines?|line[- ](?:end|feed|break|terminat)|trailing|\\n|\b(?:cr)?lf\b|\bappend"),
    "line ends": _any_of(r"new ?lines?|line[- ](?:end|feed|break|terminat)|\\n|\b(?:cr)?lf\b|unix|windows|rfc"),
    "quoting": _any_of(r"quot"),
    "padding": _any_of(r"\b(?:spac(?:es?|ing)|pad\w*|align\w*)\b"),
    "escapes": _any_of(r"escap|ascii|utf-?8|unicode"),
}
FORMAT_DEMANDS = {
    "key order": _any_of(
        r"\bsort(?:ed)? (?:the |its )?keys|\bkeys (?:\w+ ){0,3}(?:sorted|in (?:this|that|\w+ical) order)"
    ),
    "spacing": _any_of(r"\bindent(?:ed|ation)? (?:by|with|of)|\b(?:no|without) (?:white ?space|spaces)|\bminified"),
    "final newline": _any_of(
        r"\b(?:end\w*|terminated|followed)(?: \S+){0,2} (?:with|in|by) (?:\w+ ){0,3}(?:new ?line|line (?:feed|break))",
        r"\b(?:trailing|final|terminating) new ?line|newline[- ]terminated|new ?line at the end",
    ),
}
# "First" and "last" in the commonest languages of prompts, with which a prompt may single out a row.
ORDINAL = _any_of(
    r"\b(?:first|last|final|erste|letzte|premi[eè]r|derni[eè]r|prim[aeo]|[uú]ltim|eerste|laatste|pierwsz|ostatni)",
    r"перв|последн|最初|最後|最后|最終|先頭|末尾|第一|첫|마지막",
)
# Words of those languages with which a prompt may say that something is not graded.
UNGRADED = _any_of(
    r"bewerte|gewertet|geprüft|\begal\b|ignor[ieéa]|[ée]val[uú]|vérifi|import[ae]\b|comprueb|valuta|avalia|beoordeel",
    r"оцен|провер|採点|評価|评分|评判|检查|채점|평가",
)
# And words with which it may leave a value to the writer.
FREE_VALUE = _any_of(
    r"beliebig|\bfrei|\blibre|cualquier|quelconque|n'importe|qualsiasi|qualquer|willekeurig|dowoln|facultat|op[ct]ional",
    r"любо|произвольн|任意|随意|自由|임의|자유",
)

DIGITS = {"one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
TOLERANCE = _any_of(
    r"(?:(?:absolute|relative) )?(?:\bwithin|\btoleran[cz]\w*(?: of| is| von| de|:)?|\u00b1|\+/-|\b[ar]tol ?=|"
    r"\b(?:accura\w+|precise|precision) (?:to|of)|\berror (?:of )?(?:at most|below|less than|under)|"
    r"\b(?:o(?:ut|ff)|differs?|deviates?) by (?:(?:no )?more than|at most|up to)(?= 0\.| \d+ ?%))"
    r"(?: (?:an?|absolute|relative|error|tolerance|of|within))* ?[`$\u00b1]*"
    r"(?P<amount>\d+(?:[.,]\d+)?(?:e-\d{1,2})?)`?(?P<percent> ?%| percent\b)?(?: \(?relative)?"
)
ROUNDING = _any_of(
    rf"\b(?P<digits>\d\d?|{'|'.join(DIGITS)})[ -](?:d[eé]cima\w+(?: places?)?|digits after|d\.?p\b|Nachkommast\w+)",
    r"\bnearest cent\b",
)
SIGNIFICANT = _any_of(rf"\b(?P<digits>\d\d?|{'|'.join(DIGITS)}) significant (?:figures|digits)")
BOUND = _any_of(
    r"\b(?:under|below|less|fewer|over|above|more|greater|larger|smaller|exceed\w*|positive|negative)\b|[<>]",
    r"\b(?:between|range|from -?[\d.]+ to)\b",
)
# Each of these allows many arrangements of the same values.
CONSTRAINT = _any_of(r"\bso that\b|\bno two\b|\b(?:assign|schedul|colou?r|seat|arrang|allocat)\w*")
SORTED = _any_of(r"\b(?:sorted|ordered|sort (?:\w+ ){1,2}by|in (?:\w+ending|\w+creasing|alphabetical) order)\b")
ORDER = _any_of(
    SORTED.pattern,
    r"\b(?:sort\w*|in (?:\w+ ){0,2}order|order of|sequence|rank\w*|top|path|route|chronolog\w+|first)\b",
)
# With these words, some orders may be wrong although many are right.
PRECEDENCE = _any_of(
    r"\b(?:before|after|preced\w+|follow\w*|depend\w*|prerequisite\w*|adjacent|neighbo\w+|topolog\w+)\b"
)
FREE_ORDER = _any_of(
    rf"\bin {ANY_ORDER}(?! you){UNRESTRICTED}|\bany order (?:will do|is fine|is accepted){UNRESTRICTED}",
    r"\b(?:order|sequence) of the (?:list|rows|lines|entries|items|objects) "
    r"(?:do(?:es)?(?: not|n't) matter|is (?:free|up to you|irrelevant))|\brow order do(?:es)?(?: not|n't) matter",
)
# With these words, a prompt may promise more of the inputs than their schema does.
GUARANTEE = _any_of(
    r"\b(?:guarante\w+|assum\w+|always|no two|no ties?|never (?:ha(?:s|ve)|be|more|null)|(?:is|are) unique)\b",
    r"\b(?:every|each|all|no) \w+(?: (?!who|that|which)\w+)? (?:has|have|is|are|belongs?|appears|holds?|gets|makes)\b"
    r"(?! (?:listed|returned))",
    r"\b(?:at (?:least|most)|exactly|only) (?:one|1)\b|\bthere (?:is|are|will be) (?:no|never|only)\b",
)
TODAY = _any_of(r"\b(?:today|right now|as of now|current (?:date|year|month|day)|this (?:year|month))\b")
ONE_EACH = _any_of(
    r"\bone (?:\w+ ){1,2}(?:per|for each|for every)\b|\b(?:no|without) duplicates|\b(?:exactly|only) once"
)
EXACTLY_ONE_EACH = _any_of(r"\b(?:exactly|only) one (?:\w+ ){1,2}(?:per|for each|for every)\b")
COMPUTE = _any_of(r"(?:work out|compute|calculate|determine)\b")
NO_OTHER_KEYS = _any_of(r"\bno other (?:keys|fields)|(?:keys|fields) and no others|\bexactly these (?:keys|fields)")
OVERRIDING = _any_of(r"\b(?:later|latest|last|overrid\w+|overwrit\w+|supersed\w+|wins|append\w*|history|log)\b")
NOT_FINITE = _any_of(r"(?<![a-z])(?:nan|inf|infinit[ye])(?![a-z])|\u221e")
NO_VALUE = _any_of(r"\b(?:null|none|empty|blank|missing|unknown)\b")
INCLUDES = _any_of(r"\binclud\w+")
CONTAINS = _any_of(INCLUDES.pattern, r"\b(?:contain|mention|must have)")
PART_OF_TEXT = _any_of(
    r"\b(?:(?:start|begin)s? with|prefix|mention\w*|includes?|that names|(?:must|should) (?:contain|name))\b"
)
