SwaggerUIBundle({ url: document.getElementById("api").dataset.url, dom_id: "#api", validatorUrl: null });
