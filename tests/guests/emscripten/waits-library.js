addToLibrary({
  doubled_later__async: true,
  doubled_later: (number) => {
    const result = Asyncify.handleSleep((wakeUp) => setTimeout(() => wakeUp(number), 1));
    return 2 * result;
  },
  known_at_once__async: true,
  known_at_once: (number) => Asyncify.handleSleep((wakeUp) => wakeUp(number + 1)),
});
