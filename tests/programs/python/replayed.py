"""The replay cases hold the names of these functions."""


def stir(item):
    return item * item


class Mill:
    def grind(self):
        return sorted([1000, 2000], key=stir)


while True:
    Mill().grind()
