"""Greets each person the first time that a running daemon names them, using asyncio."""

import asyncio

import edged


async def main() -> None:
    greeted = set()
    async with edged.AsyncSubscriber(types="identity") as subscriber:
        async for event in subscriber:
            if isinstance(event, edged.Identity) and event.speaker and event.speaker not in greeted:
                greeted.add(event.speaker)
                print(f"Hello, {event.speaker}", flush=True)


asyncio.run(main())
