'use client';

import { useEffect, useState } from 'react';
import type { TripMessage } from '../stand-ins';
import { Chat } from './chat';

const CHAT_ID = 'trip';

export default function Page() {
  const [history, setHistory] = useState<TripMessage[] | Error>();
  useEffect(() => {
    loadHistory().then(setHistory, setHistory);
  }, []);
  if (history instanceof Error) return <p role="alert">{history.message}</p>;
  return history && <Chat id={CHAT_ID} history={history} />;
}

async function loadHistory(): Promise<TripMessage[]> {
  const response = await fetch(`/api/chat/${CHAT_ID}`);
  if (!response.ok) throw new Error(await response.text());
  return (await response.json()).messages;
}
