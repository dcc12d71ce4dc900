"""Model-written texts, for checking a converted model and for measuring a model's score scale."""

PROBE_PAIRS = (
    ("How do I reset my password?", "Open the settings page and choose a new password."),
    ("When was the bridge built?", "The bridge was built in 1932, and widened in 1958."),
    ("who painted the mural in the town hall", "The mural was painted by a local schoolteacher."),
    ("Why do leaves change colour?", "Leaves lose their chlorophyll in autumn, so they turn red."),
    ("How long does delivery take?", "Most orders are delivered within five working days."),
    ("What is a hash table?", "A hash table maps keys to values by hashing each key to an index."),
    ("where is the nearest station", "The nearest railway station is two miles to the north."),
    ("How many players are on a team?", "Each team fields eleven players, one of them in goal."),
    ("Can I bring my dog?", "Dogs are welcome on the terrace, if they are kept on a lead."),
    ("what causes tides", "Tides are caused by the gravity of the Moon and the Sun."),
    ("Is the museum open on Mondays?", "The museum is open daily from ten, except on Mondays."),
    ("How much does a ticket cost?", "A single ticket costs four euros, and children ride free."),
)
# Each question with the previous one's answer.
UNRELATED_PAIRS = tuple((q, PROBE_PAIRS[i - 1][1]) for i, (q, _) in enumerate(PROBE_PAIRS))
# Inputs that take other paths through a graph: long, empty and non-English text.
EDGE_CASE_PAIRS = (
    ("How do I reset my password?", "We ship to most countries within five working days. " * 4),
    ("When was the bridge built?", ""),
    ("", "Café 東京 ???"),
)
# Small talk and everyday requests that few FAQs cover, for measuring how often a bot answers those.
OFF_TOPIC_QUESTIONS = tuple(
    """hey there|good evening|see you later|thanks a lot|ok|nope|that is great|sorry about that|
    what's up|you are funny|are you human|do you like music|who built you|what can you dream of|
    i am bored|never mind|have a nice day|hmm let me think|can you sing|i had a long day|
    how tall is the eiffel tower|who won the match last night|when did the roman empire fall|
    how far away is the moon|what is the square root of two|why is the sea salty|who wrote hamlet|
    how many legs does a spider have|what is the longest river in africa|how do volcanoes form|
    what does a vole eat|is pluto a planet|when was the telephone invented|how deep is the pacific|
    how do i unclog a drain|my lawn mower won't start|how do i get wine out of a carpet|
    my cat keeps sneezing|how often should i water a cactus|how do i sharpen a chisel|
    my guitar is out of tune|the roof is leaking again|how do i teach a puppy to sit|
    can you help me with my chemistry homework|i need a plumber this weekend|how do i knit a scarf|
    what is a good name for a hamster|how do i beat the last level|my knee hurts when i run|
    show me pictures of glaciers|find me a yoga class nearby|what films are on tonight|
    write a poem about autumn|read me the headlines|is it high tide yet|when does ski season start|
    who is running for mayor|how are tech shares doing today|how much is my stamp collection worth|
    how do i become a pilot|what should i plant in march|how do i apologise to my sister|
    i want to learn the violin|where can i rent a canoe|how long do tortoises live|
    what size are my shoes in japan|can i paint over wallpaper|why is my bread so dense|
    i lost my dog in the park|how do i change a bicycle chain|what is the best chess opening|
    how do i delete my dating profile|i want to cancel my gym lesson|check the score for me|
    how much does an elephant weigh|i need to fix my fence|what time is the eclipse|
    can i get a permit for a bonfire|how do i report a pothole|where is my left sock""".replace(
        "\n    ", ""
    ).split("|")
)
