import type { VNode } from 'preact';

export function Examples({ questions, onPick }: { questions: string[]; onPick(question: string): void }): VNode {
  return (
    <div class="examples">
      {questions.map((question) => (
        <button type="button" key={question} onClick={() => onPick(question)}>
          {question}
        </button>
      ))}
    </div>
  );
}
