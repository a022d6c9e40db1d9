// An HTTP service made of Express and Marked. It prints its port, and exits when its input ends.
import express from 'express';
import { marked } from 'marked';
import type { AddressInfo } from 'node:net';

interface Article {
  id: number;
  title: string;
  text: string;
}

const articles: Article[] = Array.from({ length: 50 }, (_, id) => ({
  id,
  title: `Article ${id}`,
  text: `# Part ${id}\n\nSome *text* with a [link](/a/${id}) and \`code\`.\n\n- one\n- two\n\n`.repeat(3),
}));

const app = express();
app.get('/articles', function listArticles(request, response) {
  const first = Math.floor(Math.random() * articles.length);
  const page = articles.slice(first, first + Number(request.query.count));
  response.json(page.map(({ text, ...rest }) => ({ ...rest, html: marked.parse(text) })));
});
const server = app.listen(0, '127.0.0.1', () => {
  console.log((server.address() as AddressInfo).port);
});
process.stdin.on('end', () => process.exit()).resume();
