"""A MkDocs hook that runs each notebook and makes a page of it. A cell that fails stops the build."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from nbclient import NotebookClient
from nbconvert import MarkdownExporter


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for file in [file for file in files if file.src_uri.endswith(".ipynb")]:
        path = Path(file.src_uri)
        notebook = nbformat.reads(file.content_string, as_version=4)
        with TemporaryDirectory() as folder:
            NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute()
        for cell in notebook.cells:  # each cell's value is shown, without the progress messages
            if "outputs" in cell:
                cell.outputs = [output for output in cell.outputs if output.output_type == "execute_result"]
        text, resources = MarkdownExporter().from_notebook_node(notebook, {"unique_key": path.stem})
        text = text.replace('<table border="1" class="dataframe">', "<table>")  # for the theme's style
        download = f"\n\n[Download this notebook](./{path.name})\n"
        pages = {f"{path.stem}.md": text + download, **resources["outputs"]}
        for name, content in pages.items():
            files.append(File.generated(config, path.with_name(name).as_posix(), content=content))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    """A link into notebooks/ leads to the notebook in the repository, and to its page on the site."""
    return re.sub(r"(\]\(notebooks/[\w-]+)\.ipynb\)", r"\1.md)", markdown)
