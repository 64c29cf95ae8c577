// A provider's stream that stops short is an error that holds what came. Run: node examples/cut-stream.js
import { fetchStream, StreamError } from 'tokenwire';
import { startMock } from 'tokenwire/testing';

const provider = await startMock({
  script: 'This answer never reaches its end',
  fault: { kind: 'cut', afterEvents: 3 },
});

try {
  await fetchStream(`${provider.url}/chat/completions`, { body: { stream: true } }).answer();
} catch (error) {
  if (!(error instanceof StreamError)) throw error;
  console.log(`${error.code} after "${error.partial.text}"`);
}
await provider.close();
