FREE_FROM = 50


def postage(total):
    return 0 if total >= FREE_FROM else 5
