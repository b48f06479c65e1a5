import trio

from teamflow.team.timeouts import Timeout


async def test_each_of_many_timeouts_ends_at_its_own_time(autojump_clock):
    took = {}

    async def work(name, delay, limit, seconds):
        await trio.sleep(delay)
        started = trio.current_time()
        with Timeout(limit).running():
            await trio.sleep(seconds)
        took[name] = round(trio.current_time() - started, 3)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(work, "long", 0, 7.5, 99)
        nursery.start_soon(work, "due before the next tick of the others", 0.1, 0.2, 99)
        nursery.start_soon(work, "done in time", 0.3, 5, 1.5)
        nursery.start_soon(work, "unlimited", 0, None, 12)
        nursery.start_soon(work, "after all the others", 20, 2, 99)
    assert list(took.values()) == [0.2, 1.5, 7.5, 12, 2]


async def test_a_suspension_counts_as_one_tick_and_is_followed_by_a_catch_up(autojump_clock):
    with Timeout(2).running():
        await trio.sleep(0.5)
        autojump_clock.jump(100)
        await trio.sleep_forever()
    assert trio.current_time() == 103.5
