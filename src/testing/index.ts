export { type Mock, type MockOptions, type MockReply, type MockRequest, startMock } from './mock.ts';
export type { MockFault } from './playback.ts';
export type { ScriptStep } from './script.ts';
