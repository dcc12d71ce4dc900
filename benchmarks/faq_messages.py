"""Measures how many correct answers the FAQ bot keeps when a question is inside a message.

The wrappers are model-written, in other words than the tagger's training templates. Settings were
chosen on the first of each kind's wrappers, with `--split dev`. The test split uses the others.
"""

import numpy as np
from faq_abstention import print_trials

DEV_WRAPPER_COUNT = 3
WRAPPERS = {
    "greeting": [
        "Evening all, hope it's not too late to ask. {}",
        "hey hey, me again. {} thanks heaps",
        "Hello lovely people! {} You're stars, thank you!",
        "Top of the morning to you! {}",
        "hi there!! first time posting. {} cheers in advance x",
        "Good afternoon, I trust the week is treating you kindly. {} Many thanks indeed.",
        "Hullo! {} Ever so grateful.",
        "Hey gang, tiny query - {} appreciate it",
    ],
    "mention": [
        "@AskMarlow {}",
        "<@!80351110224678912> {}",
        "{} cc @dev-ops @li.na",
        "@concierge_app hi! {}",
        "<at>Front Desk</at> <at>Robin Vale</at> {}",
        "<@W012A3CDE|helper> hey {} ty",
        "@Northwind Care {} @NorthwindUK",
    ],
    "signature": [
        "Good morning,\n\n{}\n\nKind regards,\nMorgan Tull\nFleet Supervisor, Harbour Freightways\n"
        "Desk: 020 7946 0011 | Reception open 8.30 to 17.30",
        "{}\n\n--\nR. Okonkwo\nLaboratory of Soil Science, Room 2.14\nDrop-in times: Tuesdays 2-4",
        "Dear helpdesk\n{}\nYours ever\nPhilippa\n\nThe contents of this mail are meant for its "
        "addressee alone. Misdirected mail should be erased and reported to our data officer.",
        "Hi,\n\n{}\n\nWith every good wish,\n\nTeodor Lind\nBookings and Events\nThe Old Mill Hotel\n"
        "12 Weir Lane, Ludlow\nt. 01632 960 441\nReserve a room at oldmill.example",
        "{}\n\nThanks muchly\nDee\n\nTapped out on a tiny keyboard, forgive the brevity",
        "Hello support\n\n{}\n\nBest\nAmara Diallo, CFA\nWealth Adviser\nCalls may be recorded. "
        "Investments can fall in value. We never request your PIN or card number.",
        "Morning,\n{}\nTa,\nGus\n\nGus Farrow Plumbing & Heating\n24h emergency line 555 0177\n"
        "Payment is due within 14 days of the invoice date",
        "To the service team:\n\n{}\n\nRespectfully yours,\nIngrid Aas\nMy working days are Monday, "
        "Tuesday and Friday. There is no need to answer outside your own hours.",
    ],
    "quoted reply": [
        "{}\n\nOn 3 Feb 2026, at 09:12, Help Centre <help@shop.example> wrote:\n"
        "> Your new card has been posted.\n> How was your experience?",
        "Thanks for that. {}\n\n> We have reset your password.\n> Regards, the team",
        "{}\n\nNoor\n\nFrom: Billing\nSent: yesterday\nSubject: Your refund\n\nYour refund is on its way.",
        "Hi again,\n{}\n\nOn Sunday, Kim Lau wrote:\n> Can you check my account balance?\n> Kim",
        "{}\n\n---------- Forwarded message ---------\nFrom: Alerts <no-reply@bank.example>\n"
        "Subject: Transfer declined\n\nWe could not complete your transfer.",
        "ok. {}\n> did you try the exchange rate page?\n> it lists all currencies",
    ],
    "background": [
        "My aunt swears by you lot, so here I am. {} No rush at all.",
        "Hello,\n\nWhat a miserable wet week it has been. I finally have a minute to myself. {}\n\nJo",
        "I spent an hour on hold before giving up. {} I am losing patience.",
        "Hi. Our family has relied on you since the children were small. {} Bless you.",
        "Dear all,\n\nForgive me if this is the wrong inbox. The person who used to handle these things "
        "has left. {}\n\nRegards\nVal",
        "{} I only ask because my flatmate keeps nagging me about it.",
        "Long story short, everything went wrong today. The train was late too. {}",
    ],
}


def measure_trial(predict, trial):
    """Of the bare questions that get the correct answer, returns the fraction that keeps it."""
    faq, rng = trial.faq, np.random.default_rng(trial.seed)

    def flag_correct(indices, wrappers):
        messages = [rng.choice(wrappers).format(faq.questions[i]) for i in indices]
        entry_ids, _, is_answered = predict(faq, messages)
        return is_answered & (entry_ids == faq.entry_ids[indices])

    covered = np.flatnonzero(faq.entry_ids >= 0)[:300]
    indices = covered[flag_correct(covered, ["{}"])]
    split = slice(DEV_WRAPPER_COUNT) if trial.split == "dev" else slice(DEV_WRAPPER_COUNT, None)
    return {kind: flag_correct(indices, texts[split]).mean() for kind, texts in WRAPPERS.items()}


if __name__ == "__main__":
    print_trials(__doc__, measure_trial)
