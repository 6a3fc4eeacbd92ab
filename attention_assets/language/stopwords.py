"""English function words, which are no keywords, and units. Apostrophes are left out, as in tokens."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


BEFORE_A_VERB = _words("to i you we they can cant cannot could should would will wont must dont doesnt didnt not")

STOP_WORDS = BEFORE_A_VERB | _words(
    """a an the this that these those some any each every all both either neither no none other another such own same
    me my mine myself your yours yourself he him his himself she her hers herself it its itself our ours ourselves
    them their theirs themselves im ive youre theyre hes shes thats theres whats whos lets
    someone somebody something anyone anybody anything everyone everybody everything nobody nothing
    who whom whose what which when where why how whether whatever there here
    am is are was were be been being have has had having do does did doing done shall might
    isnt arent wasnt werent hasnt havent couldnt shouldnt wouldnt aint
    about above across after against along among around as at before behind below beneath beside between beyond by
    down during except for from in inside into near of off on onto out outside over per since than through throughout
    toward towards under until up upon versus via vs with within without
    and or nor but if because although though unless while so then also too very just only ever never again already
    still yet more most much many few less least etc
    www http https com org gov edu html htm"""
)

UNITS = _words(
    """mm cm m km inch inches ft foot feet yard yards mile miles g kg oz ounce ounces lb lbs pound pounds ton
    ml l litre litres liter liters quart gallon gallons v volt volts w watt watts amp amps mah hp hz mb gb tb mp
    pack piece pieces person hour hours day days week weeks month months year years"""
)
"""The words that make a size of the number before them."""
